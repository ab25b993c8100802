"""Batches of windows of many videos, epoch after epoch."""

import random
import threading
from array import array
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from . import _native, _options
from ._batch import Batch, ClipOptions, Clips, Skipped
from ._gather import Gathering, Part, Pools, Row
from ._looks import Variation
from ._options import whole
from ._sources import IsWanted, SourceLike
from ._video import Video
from ._workers import workers_on

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Each has a file descriptor and an index.
_MAX_OPEN_VIDEOS = 32


class _OpenVideos:
    """The latest used stay open, as opening a long one can mean reading all of it."""

    def __init__(self, clips: Clips) -> None:
        self._clips, self._lock = clips, threading.Lock()
        self._videos: OrderedDict[int, Video] = OrderedDict()

    def get(self, index: int, is_wanted: IsWanted) -> Video:
        source, stream = self._clips.sources[index], self._clips.stream
        video = self._videos.get(index) or Video(source, stream, is_wanted)
        with self._lock:
            self._videos[index] = video
            self._videos.move_to_end(index)
            oldest = (
                self._videos.popitem(last=False) if len(self._videos) > _MAX_OPEN_VIDEOS else None
            )
        del oldest  # outside the lock, as it may call a file object
        return video


class ClipLoader:
    """Gives a Batch for each `batch_size` windows. Each iteration is one epoch.

    Making it reads the files' indexes, and leaves the process fit to fork.

    Args:
        sources: Paths, the bytes of files, or binary file objects.
        batch_size: The rows of a batch. The last of an epoch can have fewer.
        step: Frames from the start of one window to that of the next. By default a window begins
            where the last one ended. Without `step`, `every` and `fps`, each video is one clip,
            with its `num_frames` frames spread evenly.
        labels: Anything, one for each source. A batch has those of its rows.
        shuffle: Take the windows in a random order, another in each epoch.
        seed: Decides that order, and the random crops and flips.
        shard: (rank, world). Loaders that differ only in rank cover each window once an epoch.
        drop_last: Give only whole batches, and as many in every shard.
        random_crop: Put the `crop`, which is a size, at a random place for each window.
        random_flip: Mirror each window with a chance of one half.
        on_error: With "skip", a video that cannot be read is left out, and is in `skipped`.
        prefetch: Batches that are read ahead. By default, enough to keep all engines busy.
        options: Those of VideoReader, but for `sequence_length` and `parallel`. `num_frames` is
            needed. Videos of different sizes need a `crop`, or both sides of `size`.

    Raises:
        VideoError: A video cannot be read, or is too short for one window. Iterating raises it too.
        OSError: A file cannot be opened.
    """

    epoch: int
    """That the next iteration is."""
    num_windows: int
    """In an epoch of all shards together."""
    skipped: list[Skipped]
    """Each video that has been left out so far, in whole or in part."""

    def __init__(
        self,
        sources: Iterable[SourceLike],
        *,
        batch_size: int = 1,
        step: int | None = None,
        labels: Iterable[Any] | None = None,
        shuffle: bool = False,
        seed: int = 0,
        shard: tuple[int, int] = (0, 1),
        drop_last: bool = False,
        random_crop: bool = False,
        random_flip: bool = False,
        on_error: Literal["raise", "skip"] = "raise",
        prefetch: int | None = None,
        **options: "Unpack[ClipOptions]",
    ) -> None:
        self._clips = clips = Clips(sources, labels, on_error, options)
        self._batch_size = whole(
            "batch_size", batch_size, 1, _options.MAX_LENGTH // clips.sampling.count
        )
        self._step = None if step is None else whole("step", step, 1)
        self._seed = whole("seed", seed, -(2**63), 2**64)
        rank, world = _options.several("shard", shard, "(rank, world)", 2)
        self._world = whole("The world of shard", world, 1)
        self._rank = whole("The rank of shard", rank, 0, self._world - 1)
        self._prefetch = None if prefetch is None else whole("prefetch", prefetch, 0, 1024)
        self._shuffle, self._drop_last = bool(shuffle), bool(drop_last)
        self._random_crop, self._random_flip = bool(random_crop), bool(random_flip)
        if random_crop and len(clips.looks.crop) != 2:
            raise ValueError("random_crop needs crop=(width, height)")
        self._has_windows = step is not None or clips.sampling.has_stride

        self.epoch, self.skipped = 0, []
        self._starts = [self._find_windows(index) for index in range(len(clips.sources))]
        self._ends = list(accumulate(map(len, self._starts)))
        self.num_windows = self._ends[-1]

    def _find_windows(self, index: int) -> range:
        clips = self._clips
        try:
            video = Video(clips.sources[index], clips.stream)
            starts = (
                clips.sampling.window_starts(video, self._step) if self._has_windows else range(1)
            )
            if not (self._has_windows and starts):
                # It raises if the video is too short, and says so.
                first = clips.sampling.span_of(video).start if self._has_windows else None
                clips.sampling.frames_of(video, first if first != len(video.times) else None)
        except OSError as error:
            if not clips.skips or _native.is_of_machine(error):
                raise
            self.skipped.append(clips.skipped(index, str(error)))
            return range(0)
        return starts

    def set_epoch(self, epoch: int) -> None:
        """Makes the next iteration that epoch, as when training is resumed."""
        self.epoch = whole("epoch", epoch, 0)

    def _count_rows(self) -> int:
        if self._drop_last:
            return self.num_windows // self._world // self._batch_size * self._batch_size
        return len(range(self._rank, self.num_windows, self._world))

    def __len__(self) -> int:
        """The batches of an epoch in this shard, if no video fails while it is decoded."""
        return len(range(0, self._count_rows(), self._batch_size))

    def _order(self, epoch: int) -> Sequence[int]:
        windows = array("q", range(self.num_windows))
        if self._shuffle:
            random.Random(f"{self._seed} {epoch}").shuffle(windows)
        return windows[self._rank :: self._world][: self._count_rows()]

    def _variation(self, epoch: int, window: int) -> Variation:
        """It does not depend on the order, the shard or the size of the batch."""
        dice = random.Random(f"{self._seed} {epoch} {window}")
        place, flip = (dice.random(), dice.random()), dice.random() < 0.5
        return Variation(place if self._random_crop else None, flip and self._random_flip)

    def _open(
        self, videos: _OpenVideos, index: int, rows: list[tuple[Row, int]], is_wanted: IsWanted
    ) -> Video:
        video = videos.get(index, is_wanted)
        for row, first in rows:
            if first >= len(video.times):
                raise video.source.error("It has changed since the loader was made.")
            row.frames = self._clips.sampling.frames_of(video, first if self._has_windows else None)
        return video

    def _plan(
        self, videos: _OpenVideos, epoch: int, windows: Sequence[int]
    ) -> tuple[list[Part], list[tuple[int, Row]]]:
        """Windows of a video that follow closely on each other share a decoder's work."""
        parts: list[Part] = []
        rows: list[tuple[int, Row]] = []
        firsts: list[tuple[Row, int]] = []
        for place, window in enumerate(windows):
            index = bisect_right(self._ends, window)
            starts = self._starts[index]
            row = Row(self._variation(epoch, window))
            if not (
                rows and rows[-1][0] == index and 0 < window - windows[place - 1] <= self._world
            ):
                firsts = []
                parts.append(Part(partial(self._open, videos, index, firsts)))
            firsts.append((row, starts[window - self._ends[index]]))
            parts[-1].rows[place] = row
            rows.append((index, row))
        return parts, rows

    def __iter__(self) -> Iterator[Batch]:
        device = _options.device_number(self._clips.device)
        self.epoch += 1
        return self._read_epoch(self.epoch - 1, device)

    def _read_epoch(self, epoch: int, device: int) -> Iterator[Batch]:
        clips, size = self._clips, self._batch_size
        order, videos, pools = self._order(epoch), _OpenVideos(clips), Pools(recycles=True)
        ahead = self._prefetch
        if ahead is None:
            ahead = max(-(-workers_on(device).count // size), 2)
        begun: deque[tuple[Gathering, list[tuple[int, Row]]]] = deque()
        starts = iter(range(0, len(order), size))
        try:
            while True:
                _native.start()  # it refuses a child that was forked in the middle of an epoch
                while len(begun) <= ahead and (start := next(starts, None)) is not None:
                    parts, rows = self._plan(videos, epoch, order[start : start + size])
                    gathering = Gathering(
                        parts,
                        clips.sampling.count,
                        clips.looks,
                        device,
                        skips=clips.skips,
                        pools=pools,
                    )
                    begun.append((gathering, rows))
                if not begun:
                    return
                batch = Batch(clips, device, *begun.popleft())
                known = {each.source_index for each in self.skipped} if batch.skipped else set()
                self.skipped += [each for each in batch.skipped if each.source_index not in known]
                if len(batch):
                    yield batch
        finally:
            for gathering, _ in reversed(begun):
                gathering.close()
