"""An open video track, and what can be said of it without decoding."""

from array import array
from dataclasses import dataclass, field

from . import _looks, _options
from ._native import core
from ._sources import IsWanted, Source, SourceLike


@dataclass(frozen=True)
class VideoInfo:
    """The figures of one video track."""

    num_frames: int
    duration: float
    """Seconds from the start of the first frame to the end of the last."""
    frame_rate: float
    """The mean: `num_frames` / `duration`."""
    size: tuple[int, int]
    """(width, height) of the first frame, after any rotation."""
    codec: str
    bit_depth: int
    rotation: int
    """Degrees by which frames are turned clockwise when they are read: 0, 90, 180 or 270."""
    key_frames: tuple[int, ...] = field(repr=False)
    streams: int
    """How many video tracks the file has."""


class Video:
    """Times are in nanoseconds."""

    def __init__(self, source: Source, stream: int, is_wanted: IsWanted = lambda: True) -> None:
        self.source = source
        self.handle = source.open(stream, is_wanted)
        times, keys, self.duration, rate, size, codec, depth, orientation, streams = (
            core.describe_video(self.handle)
        )
        self.times = array("q", times)
        self.info = VideoInfo(
            num_frames=len(self.times),
            duration=self.duration / 1e9,
            frame_rate=rate,
            size=(size[1], size[0]) if _looks.TURNS[orientation].swaps else size,
            codec=codec,
            bit_depth=depth,
            rotation=_looks.TURNS[orientation].degrees,
            key_frames=tuple(array("I", keys)),
            streams=streams,
        )


def probe(source: SourceLike, *, stream: int = 0) -> VideoInfo:
    """Describes a video track. It decodes nothing, and leaves the process fit to fork.

    Args:
        source: A path, the bytes of a file, or a binary file object.
        stream: Which of the file's video tracks, counting from 0.

    Raises:
        VideoError: It is cut off, damaged or no video.
        OSError: The file cannot be opened.
    """
    return Video(Source(source), _options.whole("stream", stream, 0)).info
