"""The reader of one video."""

import math
import weakref
from array import array
from collections import abc
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from . import _native, _options
from ._gather import Gathering, Part, Row
from ._looks import Box, Looks
from ._native import core
from ._passes import Pass, Reading
from ._sampling import TOLERANCE, Sampling, frame_on_show
from ._sequence import Sequence, new_tensor
from ._sources import Source, SourceLike
from ._video import Video, VideoInfo

# A pipeline does not say how many frames it has, so all of them are read in sequences, and joined.
_PART_LENGTH = 16
_NO_FRAMES = "It has no frame between start and end."


class VideoReader:
    """Reads a video as sequences of frames, or any of its frames. Each iteration starts anew.

    Args:
        source: A path, the bytes of a file, a binary file object, or a GStreamer pipeline
            description that ends in raw video.
        size: (width, height), after any rotation. A side of None keeps the shape.
        short_side: In place of `size`: resize so that the shorter side has this length.
        crop: Of the resized picture: (width, height) of its centre, or (x, y, width, height).
        flip: Mirror left and right, after cropping.
        sequence_length: The frames in a sequence. The last one can be shorter.
        method: How pixels are interpolated.
        antialias: Whether bilinear and bicubic follow PyTorch's antialias=True, or else OpenCV.
        letterbox: Keep the picture's shape, and fill the rest with `border_color`.
        color_matrix: In place of the one that the video states or implies.
        dtype: uint8, float16 or float32, as a name or a type of PyTorch or NumPy. Floats run from
            0 to 1. The default is uint8, or float32 with `mean` or `std`.
        mean, std: One number, or one for each channel in the tensor's order.
        start, end: Take the frames whose time in seconds is at least `start` and below `end`.
        every: Take every n-th of those, beginning with the first.
        fps: Or take the frame that is on show so many times a second, from `start` on.
        num_frames: Take only so many: the first ones with `every` or `fps`, and else spread evenly
            from the first frame to the last.
        pad: With "repeat", the last frame fills up `num_frames` and the last sequence.
        snap_to_key_frames: Take the nearest key frame in place of each frame, which is quicker.
            Without `num_frames`, `every` or `fps`, each key frame is taken once.
        stream: Which of the file's video tracks, counting from 0.
        device: "cpu", "cuda", "cuda:N", N or a torch.device. The default is PyTorch's current GPU,
            or the CPU if there is no GPU.
        parallel: Whether several decoders may share the work, with more memory. By default they do
            on a GPU where it pays, but not while iterating. True uses cudaparalleldec.

    Raises:
        VideoError: The video cannot be read. Iterating raises it too.
        OSError: The file cannot be opened.
    """

    device: str
    info: VideoInfo | None
    """What probe() says of a file."""
    source_size: tuple[int, int] | None
    """A file's (width, height), after any rotation."""
    frame_rate: float | None
    duration: float | None
    """Of the whole video track, in seconds."""

    def __init__(
        self,
        source: SourceLike,
        *,
        size: tuple[int | None, int | None] | None = None,
        short_side: int | None = None,
        crop: int | tuple[int, int] | Box | None = None,
        flip: bool = False,
        sequence_length: int = 1,
        method: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
        antialias: bool = True,
        letterbox: bool = False,
        border_color: tuple[int, int, int] = (0, 0, 0),
        color_matrix: Literal["bt601", "bt709", "bt2020"] | None = None,
        dtype: object = None,
        layout: Literal["nchw", "nhwc", "NCHW", "NHWC"] = "nchw",
        channel_order: Literal["rgb", "bgr", "RGB", "BGR"] = "rgb",
        mean: float | Iterable[float] | None = None,
        std: float | Iterable[float] | None = None,
        start: float = 0,
        end: float | None = None,
        every: int | None = None,
        fps: float | None = None,
        num_frames: int | None = None,
        pad: Literal["repeat"] | None = None,
        snap_to_key_frames: bool = False,
        stream: int = 0,
        device: object = None,
        parallel: bool | None = None,
    ) -> None:
        self._source = Source(source)
        self._length = _options.whole("sequence_length", sequence_length, 1, _options.MAX_LENGTH)
        self._sampling = Sampling(
            start=start,
            end=end,
            every=every,
            fps=fps,
            num_frames=num_frames,
            pad=pad,
            snap_to_key_frames=snap_to_key_frames,
        )
        self._looks = Looks(
            size=size,
            short_side=short_side,
            crop=crop,
            flip=flip,
            method=method,
            antialias=antialias,
            letterbox=letterbox,
            border_color=border_color,
            color_matrix=color_matrix,
            dtype=dtype,
            layout=layout,
            channel_order=channel_order,
            mean=mean,
            std=std,
        )
        stream = _options.whole("stream", stream, 0)
        self._parallel = None if parallel is None else bool(parallel)
        self._description = self._source.description()
        self._device = _options.device_number(device)
        self.device = _options.device_name(self._device)
        self._closed = False
        self._work: weakref.WeakSet[Pass | Gathering] = weakref.WeakSet()
        self._decoding: core.Cursor | tuple[str | None, bool] = (None, False)

        # The source is opened now, so that a bad one is refused here.
        self._video = None if self._description else Video(self._source, stream)
        self._unstarted = [self._parse(self._description)] if self._description else []
        if self._description and (fps or num_frames or snap_to_key_frames or stream):
            raise ValueError(
                "fps, num_frames, snap_to_key_frames and stream need a file, not a pipeline "
                "description. There, every or videorate thins out the frames."
            )
        self.info = info = self._video.info if self._video else None
        self.source_size = info.size if info and all(info.size) else None
        self.frame_rate = info.frame_rate if info else None
        self.duration = info.duration if info else None

    def _parse(self, description: bytes) -> "core.Cursor":
        sampling = self._sampling
        start = max(sampling.start - TOLERANCE, 0)
        end = sampling.end if sampling.end < 0 else max(sampling.end - TOLERANCE, 0)
        try:
            return core.read_description(description, start, end, sampling.every, self._device)
        except core.Error as error:
            raise self._source.error(error) from None

    def _check_open(self) -> None:
        _native.start()
        if self._closed:
            raise ValueError(f"The reader of {self._source.name} is closed")

    def _file(self, purpose: str = "This") -> Video:
        video = self._video
        self._check_open()
        if not video:
            raise ValueError(f"{purpose} needs a file. A pipeline description is read in order.")
        return video

    def _watch(self, work: Pass | Gathering) -> None:
        with _native.at_work_lock:
            self._work.add(work)
        if self._closed:
            work.close()

    def _start(self, length: int, pads: bool) -> Pass:
        self._check_open()
        frames = None
        if self._description:
            try:
                cursor = self._unstarted.pop()
            except IndexError:
                cursor = self._parse(self._description)
        else:
            video = self._file()
            frames = self._sampling.frames_of(video)
            numbers = array("I", frames).tobytes()
            cursor = core.read_video(video.handle, numbers, self._device, bool(self._parallel), 0)
        self._decoding = cursor
        started = Pass(
            Reading(self._source, cursor, self._looks, self._device, length, pads, frames)
        )
        self._watch(started)
        return started

    def _gather(self, video: Video, frames: abc.Sequence[int], parallel: bool | None) -> Sequence:
        row = Row(frames=frames)
        gathering = Gathering(
            [Part(lambda _: video, {0: row})],
            len(frames),
            self._looks,
            self._device,
            parallel=parallel,
        )
        self._watch(gathering)
        if not gathering.wait():
            raise ValueError(f"The reader of {self._source.name} is closed")
        assert gathering.tensor and gathering.look
        self._decoding = gathering.decoder
        return Sequence(gathering.tensor, self._device, gathering.look, row.times, frames)

    def _decoder(self) -> tuple[str | None, bool]:
        decoding = self._decoding
        return decoding if isinstance(decoding, tuple) else core.decoder_of(decoding)

    @property
    def decoder(self) -> str | None:
        """The GStreamer element that decodes a file, once a sequence has been read."""
        return self._decoder()[0]

    def __iter__(self) -> Iterator[Sequence]:
        return self._start(self._length, self._sampling.pads)

    def read_all(self) -> Sequence:
        """All chosen frames as one tensor, whatever `sequence_length` is."""
        if self._description:
            return self._join(list(self._start(_PART_LENGTH, False)))
        video = self._file()
        if not (frames := self._sampling.frames_of(video)):
            raise self._source.error(_NO_FRAMES)
        return self._gather(video, frames, self._parallel)

    def _join(self, parts: list[Sequence]) -> Sequence:
        if not parts:
            raise self._source.error(_NO_FRAMES)
        look = parts[0]._look
        if any(part._look.shape != look.shape for part in parts):
            raise self._source.error("Its frames change their shape. Give both sides of size.")
        times = [round(time * 1e9) for part in parts for time in part.timestamps]
        try:
            tensor, place = new_tensor(self._device, look, len(times)), 0
            for part in parts:
                core.copy_frames(part._tensor, 0, tensor, place, len(part))
                place += len(part)
        except core.Error as error:
            raise self._source.error(error) from None
        return Sequence(tensor, self._device, look, times, None)

    def _pick(self, video: Video, frames: list[int]) -> Sequence:
        if not frames:
            raise ValueError("No frame was asked for")
        parallel = False if self._parallel is False else None
        return self._gather(video, self._sampling.snap(video, frames), parallel)

    def frames_at(self, indices: Iterable[int]) -> Sequence:
        """The frames of those numbers, in that order. Negative ones count from the end.

        They count through the whole file, whatever `start`, `end` and `every` are.

        Raises:
            IndexError: The file has no such frame.
        """
        video = self._file("frames_at")
        count = len(video.times)
        numbers = _options.frame_numbers(indices)
        for number in numbers:
            if not -count <= number < count:
                raise IndexError(f"{self._source.name} has {count} frames, and no frame {number}")
        return self._pick(video, [number % count for number in numbers])

    def frames_at_times(self, times: Iterable[float]) -> Sequence:
        """The frame that is on show at each time, in seconds from the first frame.

        Raises:
            IndexError: A time is below 0, or not below the duration.
        """
        video = self._file("frames_at_times")
        seconds = [_options.seconds("A time", time) for time in _options.listed("times", times)]
        for time in seconds:
            if not (math.isfinite(time) and 0 <= time < video.info.duration):
                raise IndexError(
                    f"{self._source.name} lasts {video.info.duration:g} s, and shows no frame at "
                    f"{time:g} s"
                )
        return self._pick(video, [frame_on_show(video, round(time * 1e9)) for time in seconds])

    def close(self) -> None:
        """Ends all reading, and closes the file. Sequences that were handed out stay valid."""
        self._closed = True
        with _native.at_work_lock:
            unfinished = list(self._work)
        for work in unfinished:
            work.close()
        self._video = None
        self._unstarted.clear()

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A VideoReader cannot go to another process. Make it there, from its path.")
