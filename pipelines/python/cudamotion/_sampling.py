"""Which frames of a file are taken. Times are in nanoseconds."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

from . import _options
from ._options import MAX_LENGTH, whole
from ._video import Video

# Matroska rounds times to milliseconds, so a frame this close to a time counts as on it.
TOLERANCE = 500_000
MAX_FPS = 1000


class SamplingOptions(TypedDict, total=False):
    """VideoReader describes these."""

    start: float
    end: float | None
    every: int | None
    fps: float | None
    num_frames: int | None
    pad: Literal["repeat"] | None
    snap_to_key_frames: bool


def frame_on_show(video: Video, time: int) -> int:
    return max(bisect_right(video.times, time + TOLERANCE) - 1, 0)


def _nearest(keys: Sequence[int], frame: int) -> int:
    after = bisect_left(keys, frame)
    return min(keys[max(after - 1, 0) : after + 1], key=lambda key: abs(key - frame))


def spread(count: int, among: int) -> list[int]:
    """From the first to the last, at even distances, each rounded to the nearest."""
    gaps = max(count - 1, 1)
    return [(2 * i * (among - 1) + gaps) // (2 * gaps) for i in range(count)]


class Sampling:
    def __init__(
        self,
        *,
        start: float = 0,
        end: float | None = None,
        every: int | None = None,
        fps: Any = None,
        num_frames: int | None = None,
        pad: str | None = None,
        snap_to_key_frames: bool = False,
    ) -> None:
        self.start, self.end = _options.span(start, end)
        self.every = 1 if every is None else whole("every", every, 1)
        if fps is not None and not (hasattr(fps, "__float__") and 1e-9 < float(fps) <= MAX_FPS):
            raise ValueError(f"fps has to be above 0 and at most {MAX_FPS}, not {fps!r}")
        self.fps = 0.0 if fps is None else float(fps)
        if self.fps and self.every > 1:
            raise ValueError(
                "every and fps both set the distance between frames. Give one of them."
            )
        self.has_stride = every is not None or fps is not None
        self.count = 0 if num_frames is None else whole("num_frames", num_frames, 1, MAX_LENGTH)
        self.pads = pad is not None and bool(_options.choice("pad", pad, "repeat"))
        self.snaps = bool(snap_to_key_frames)

    def span_of(self, video: Video) -> range:
        """The frames from `start` to `end`."""
        end = len(video.times) if self.end < 0 else bisect_left(video.times, self.end - TOLERANCE)
        return range(bisect_left(video.times, self.start - TOLERANCE), end)

    def _strided(self, video: Video, first: int | None) -> Sequence[int]:
        """At most `count` of them, if that is set."""
        if not self.fps:
            span = self.span_of(video)
            frames = range(span.start if first is None else first, span.stop, self.every)
            return frames[: self.count or None]
        start = self.start if first is None else video.times[first]
        end = video.duration if self.end < 0 else min(self.end, video.duration)
        ticks = math.ceil((end - TOLERANCE - start) * self.fps / 1e9)
        ticks = min(ticks, self.count) if self.count else ticks
        if ticks > 4 * MAX_LENGTH:
            raise video.source.error(
                f"It would give {ticks:,} frames. Give a lower fps, or an end."
            )
        return [frame_on_show(video, start + round(i * 1e9 / self.fps)) for i in range(ticks)]

    def snap(self, video: Video, frames: Iterable[int]) -> list[int]:
        keys = video.info.key_frames or (0,)
        return [_nearest(keys, frame) for frame in frames] if self.snaps else list(frames)

    def frames_of(self, video: Video, first: int | None = None) -> Sequence[int]:
        """`first` is the frame at which a window begins, in place of `start`."""
        frames: Sequence[int] = self.span_of(video)
        if self.has_stride or first is not None:
            frames = self._strided(video, first)
        elif self.snaps and not self.count:
            return [key for key in video.info.key_frames if key in frames]
        elif 0 < self.count <= len(frames):
            frames = [frames[i] for i in spread(self.count, len(frames))]

        if len(frames) < self.count:
            if not frames:
                raise video.source.error("It has no frame between start and end.")
            if not self.pads:
                raise video.source.error(
                    f"It gives only {len(frames)} of the {self.count} frames that num_frames asks "
                    'for. With pad="repeat" its last frame fills the rest.'
                )
            frames = [*frames, *[frames[-1]] * (self.count - len(frames))]
        return self.snap(video, frames) if self.snaps else frames

    def window_starts(self, video: Video, step: int | None) -> range:
        """The first frames of windows, of which each has `count` frames unless it is padded."""
        span = self.span_of(video)
        stride = video.info.frame_rate / self.fps if self.fps else self.every
        starts = span[:: step or max(round(self.count * stride), 1)]
        if self.pads:
            return starts
        whole_ones = bisect_left(
            starts, True, key=lambda first: len(self._strided(video, first)) < self.count
        )
        return starts[:whole_ones]
