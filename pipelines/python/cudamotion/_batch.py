"""Clips of several videos in one tensor."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from . import _native, _options
from ._gather import Gathering, Part, Row
from ._looks import Box, LookOptions, Looks
from ._native import core
from ._sampling import Sampling, SamplingOptions
from ._sequence import Frames, new_tensor
from ._sources import IsWanted, Source, SourceLike
from ._video import Video

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ClipOptions(LookOptions, SamplingOptions, total=False):
    """VideoReader describes these."""

    stream: int
    device: object


class Skipped(NamedTuple):
    """A video that was left out."""

    source_index: int
    source: SourceLike
    reason: str

    def __repr__(self) -> str:
        """Without the source, which may hold a password or all bytes of a file."""
        return f"Skipped(source_index={self.source_index}, reason={self.reason!r})"


class Clips:
    """What read_batch() and ClipLoader are given alike."""

    def __init__(
        self,
        sources: Iterable[SourceLike],
        labels: Iterable[Any] | None,
        on_error: str,
        options: ClipOptions,
    ) -> None:
        if isinstance(sources, str | bytes | bytearray | os.PathLike) or hasattr(sources, "read"):
            raise TypeError("sources has to be a list of videos. Put a single one in a list.")
        given = list(sources)
        if not given:
            raise ValueError("sources is empty")
        # A file object that cannot seek is read only once.
        made = {key: Source(item) for key, item in {id(item): item for item in given}.items()}
        self.sources = [made[id(item)] for item in given]
        self.labels = None if labels is None else list(labels)
        if self.labels is not None and len(self.labels) != len(given):
            raise ValueError(f"labels has {len(self.labels)} items for {len(given)} sources")
        self.skips = _options.choice("on_error", on_error, "raise", "skip") == "skip"

        rest = cast(dict[str, Any], dict(options))
        self.stream = _options.whole("stream", rest.pop("stream", 0), 0)
        self.device = rest.pop("device", None)
        _options.parse_device(self.device)
        names = SamplingOptions.__annotations__.keys() & rest.keys()
        self.sampling = Sampling(**{name: rest.pop(name) for name in names})
        self.looks = Looks(**rest)
        if not self.sampling.count:
            raise TypeError("num_frames is needed, as all rows of a batch have one length")

    def skipped(self, index: int, reason: str) -> Skipped:
        return Skipped(index, self.sources[index].given, reason)


class Batch(Frames):
    """Clips as (B, T, C, H, W) or (B, T, H, W, C). Each tuple has an item for each row."""

    sources: tuple[SourceLike, ...]
    """As they were given."""
    source_indices: tuple[int, ...]
    """Their places in the list that was given."""
    labels: tuple[Any, ...] | None
    indices: tuple[tuple[int, ...], ...]
    """The numbers of the row's frames in their file."""
    timestamps: tuple[tuple[float, ...], ...]
    crops: tuple[Box, ...]
    """(x, y, width, height) in the resized picture."""
    flips: tuple[bool, ...]
    skipped: tuple[Skipped, ...]
    """The videos that have no row, because they could not be read."""

    def __init__(
        self, clips: Clips, device: int, gathering: Gathering, rows: Sequence[tuple[int, Row]]
    ) -> None:
        """Only read_batch() and ClipLoader make these. `rows` have their sources' indices."""
        if not gathering.wait():
            raise ValueError("The reading of this batch was closed")
        length = clips.sampling.count
        good = [(at, index, row) for at, (index, row) in enumerate(rows) if not row.error]
        look = gathering.look or clips.looks.of_nothing()
        try:
            tensor = gathering.tensor or new_tensor(device, look, 0)
            for place, (at, _, _) in enumerate(good):
                if place != at:
                    core.copy_frames(tensor, at * length, tensor, place * length, length)
        except core.Error as error:
            raise RuntimeError(_native.cause_of(error)) from None
        super().__init__(tensor, device, look, len(good), length)

        self.source_indices = tuple(index for _, index, _ in good)
        self.sources = tuple(clips.sources[index].given for index in self.source_indices)
        labels = clips.labels
        self.labels = None if labels is None else tuple(labels[i] for i in self.source_indices)
        self.indices = tuple(tuple(row.frames) for _, _, row in good)
        self.timestamps = tuple(tuple(time / 1e9 for time in row.times) for _, _, row in good)
        self.crops = tuple(row.look.crop for _, _, row in good if row.look)
        self.flips = tuple(row.look.flip for _, _, row in good if row.look)
        errors = {index: row.error for index, row in rows if row.error}
        self.skipped = tuple(clips.skipped(index, error) for index, error in errors.items())


def read_batch(
    sources: Iterable[SourceLike],
    *,
    labels: Iterable[Any] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    **options: "Unpack[ClipOptions]",
) -> Batch:
    """Reads `num_frames` frames of each video into a row of one tensor, on all of a GPU's engines.

    Args:
        sources: Paths, the bytes of files, or binary file objects.
        labels: Anything, one for each source. The batch has those of its rows.
        on_error: With "skip", a video that cannot be read has no row, and is in `skipped`.
        options: Those of VideoReader, but for `sequence_length` and `parallel`. `num_frames` is
            needed. Videos of different sizes need a `crop`, or both sides of `size`.

    Raises:
        VideoError: A video cannot be read.
        OSError: A file cannot be opened.
    """
    clips = Clips(sources, labels, on_error, options)
    device = _options.device_number(clips.device)

    def open_video(source: Source, row: Row, is_wanted: IsWanted) -> Video:
        video = Video(source, clips.stream, is_wanted)
        row.frames = clips.sampling.frames_of(video)
        return video

    rows = [(index, Row()) for index in range(len(clips.sources))]
    parts = [Part(partial(open_video, clips.sources[i], row), {i: row}) for i, row in rows]
    gathering = Gathering(parts, clips.sampling.count, clips.looks, device, skips=clips.skips)
    return Batch(clips, device, gathering, rows)
