"""The clip in the forms that the sections need, and the pipelines that they run on it."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from programs import output_of
from results import Failure

Size = tuple[int, int]
LEARNING_RATE = 0.05
GPU_CAPS = "video/x-raw(memory:CUDAMemory)"
SINK = "fakesink name=sink"


def label(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def _launch(pipeline: str, flag: str = "-q") -> str:
    return output_of("gst-launch-1.0", flag, *shlex.split(pipeline))


class Workload:
    def __init__(
        self, clip: Path, folder: Path, work_size: Size, frames: int, decoder: str | None
    ) -> None:
        self.clip, self.folder, self.work_size = clip, folder, work_size
        self.max_frames, self.decoder = frames, decoder
        self._made_files: set[Path] = set()

    @cached_property
    def size(self) -> Size:
        caps = _launch(f"{self.parsed()} ! fakesink num-buffers=1", "-v")
        match = re.search(r"width=\(int\)(\d+), height=\(int\)(\d+)", caps)
        if not match or int(match[1]) % 16 or int(match[2]) % 2:
            raise Failure("the clip has to be H.264 in MP4, with a width that 16 divides")
        return int(match[1]), int(match[2])

    @cached_property
    def default_depth(self) -> int:
        manual = output_of("gst-inspect-1.0", "cudamog2")
        match = re.search(r"^ +queue-depth +:.*?Default: (\d+)", manual, re.DOTALL | re.MULTILINE)
        if not match:
            raise Failure("cudamog2 shows no default queue-depth")
        return int(match[1])

    @cached_property
    def nv12_file(self) -> Path:
        path = self.folder / "frames.nv12"
        convert = "" if self._decodes_on_gpu else "videoconvert ! "
        _launch(
            f"{self.decoded(self.max_frames)} ! {convert}video/x-raw,format=NV12 ! "
            f'filesink location="{path}"'
        )
        return path

    def resized_nv12_file(self, size: Size) -> Path:
        path = self.folder / f"{label(size)}.nv12"
        width, height = self.size
        return self._made(
            path,
            f'filesrc location="{self.nv12_file}" ! rawvideoparse format=nv12 width={width} '
            f"height={height} ! videoscale add-borders=false ! video/x-raw,format=NV12,"
            f'width={size[0]},height={size[1]} ! filesink location="{path}"',
        )

    def bgr_file(self, frames: int | None = None) -> Path:
        """The first frames of the clip, decoded."""
        count = min(frames or self.max_frames, self.max_frames)
        path = self.folder / f"first-{count}.bgr"
        if not path.exists():
            unfinished = path.with_suffix(".part")
            with unfinished.open("wb") as file:
                for frame in self._bgr_frames(count):
                    file.write(frame.tobytes())
            if not unfinished.stat().st_size:
                raise Failure(f"no frame of {self.clip.name} could be decoded")
            unfinished.rename(path)
        return path

    def _bgr_frames(self, count: int) -> Iterator[NDArray[Any]]:
        width, height = self.size
        if self.decoder:
            planes = np.memmap(self.nv12_file, np.uint8, "r").reshape(-1, height * 3 // 2, width)
            for frame in planes[:count]:
                yield cv2.cvtColor(np.array(frame), cv2.COLOR_YUV2BGR_NV12)
            return
        capture = cv2.VideoCapture(str(self.clip))
        for _ in range(count):
            found, picture = capture.read()
            if not found:
                return
            yield picture

    def _encoded(self, name: str, source: str, options: str) -> Path:
        path = self.folder / name
        return self._made(
            path,
            f"{source} ! video/x-raw,format=I420 ! x264enc speed-preset=veryfast {options} ! "
            f'h264parse ! mp4mux ! filesink location="{path}"',
        )

    def _made(self, path: Path, pipeline: str) -> Path:
        if path not in self._made_files:
            _launch(pipeline)
            self._made_files.add(path)
        return path

    def without_b_frames(self, frames: int) -> Path:
        source = f"{self.decoded(frames)} ! video/x-raw ! videoconvert"
        return self._encoded("camera.mp4", source, "tune=zerolatency bframes=0")

    def enlarged(self, size: Size, frames: int, key_interval: int = 60) -> Path:
        """Encoded at constant quality."""
        # Cut behind the decoder: before it, reordered frames would leave a gap. A cut refuses one
        # frame only. The queue then drops the rest, except one that was waiting to get in, which
        # the second cut refuses.
        cut = f"identity eos-after={frames + 1}"
        first = f"{self.decoded()} ! queue max-size-buffers=2 ! {cut} ! {cut}"
        source = f"{first} ! cudaupscale width={size[0]} height={size[1]}"
        options = f"pass=qual quantizer=23 bitrate=100000 key-int-max={key_interval}"
        return self._encoded(f"{label(size)}-{frames}-{key_interval}.mp4", source, options)

    def looped(self, size: Size, frames: int, start: int, crf: int, key_interval: int) -> Path:
        """`frames` of the decoded frames from number `start` on, which begin again at their end."""
        width, height = self.size
        decoded = np.memmap(self.nv12_file, np.uint8, "r").reshape(-1, width * height * 3 // 2)
        raw = self.folder / f"from-{start}-{frames}.nv12"
        decoded.take(range(start, start + frames), axis=0, mode="wrap").tofile(raw)
        source = (
            f'filesrc location="{raw}" ! rawvideoparse format=nv12 width={width} height={height} '
            f"framerate=25/1 ! cudaupscale width={size[0]} height={size[1]}"
        )
        options = f"pass=qual quantizer={crf} bitrate=100000 key-int-max={key_interval}"
        path = self._encoded(f"{label(size)}-{raw.stem}.mp4", source, options)
        raw.unlink()
        return path

    def joined(self, clip: Path, copies: int) -> Path:
        path = self.folder / f"{clip.stem}-times-{copies}.mp4"
        sources = f" {self.parsed(clip)} ! all." * copies
        return self._made(
            path, f'concat name=all ! video/x-h264 ! mp4mux ! filesink location="{path}"{sources}'
        )

    @property
    def _decodes_on_gpu(self) -> bool:
        return (self.decoder or "").startswith("nv")

    def parsed(self, clip: Path | None = None) -> str:
        return f'filesrc location="{clip or self.clip}" ! qtdemux ! h264parse'

    def decoded(self, frames: int = 0, pause_us: int = 0, clip: Path | None = None) -> str:
        """The decoder on the whole clip, or on its first `frames`."""
        gate = f" ! identity eos-after={frames + 1} sleep-time={pause_us}" if frames else ""
        return f"{self.parsed(clip)}{gate} ! {self.decoder} name=from"

    def discarded(self, source: str) -> str:
        return f"{source} ! {GPU_CAPS if self._decodes_on_gpu else 'video/x-raw'} ! {SINK}"

    def decoding_alone(self, frames: int = 0, clip: Path | None = None) -> str:
        return self.discarded(self.decoded(frames, clip=clip))

    def from_memory(self, format: str = "BGR", size: Size | None = None) -> str:
        width, height = size or self.size
        return (
            f"appsrc name=frames max-bytes=0 caps=video/x-raw,format={format},width={width},"
            f"height={height},framerate=10/1 ! identity name=from"
        )

    def chain(
        self, source: str, depth: int | None = None, backend: str = "cuda", size: Size | None = None
    ) -> str:
        """Scales to `size`, subtracts the background, and scales the mask back into host memory."""
        common = f"backend={backend}" + (f" queue-depth={depth}" if depth else "")
        size = size or self.work_size

        def scale(old: Size, new: Size) -> str:
            grows = new[0] >= old[0] and new[1] >= old[1]
            element = "cudaupscale" if grows else "cudadownscale antialias=false"
            return f"{element} width={new[0]} height={new[1]} {common}"

        return (
            f"{source} ! {scale(self.size, size)} ! cudamog2 learning-rate={LEARNING_RATE} {common}"
            f" ! {scale(size, self.size)} ! video/x-raw,format=GRAY8 ! {SINK}"
        )
