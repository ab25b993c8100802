"""Noisy films of the clip's scene without its people, and with visits at known times."""

import functools
import shlex
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from programs import output_of
from workload import Size, Workload, label

RATE = 25
KEY_SECONDS = 2
# A still stretch repeats a piece of this many seconds.
STILL_SECONDS = 10


@dataclass(frozen=True)
class Visit:
    """A piece of film, in seconds, in which something crosses the picture."""

    length: int
    enters: float
    leaves: float


# A twentieth of 200 seconds.
RARE_VISIT = Visit(20, 4.6, 14.6)


@functools.cache
def piece(work: Workload, size: Size, visit: Visit) -> Path:
    """H.264 in MP4, at 4 Mbit/s for 1080p."""
    width, height = work.size
    frames = np.memmap(work.bgr_file(), np.uint8, "r").reshape(-1, height, width, 3)
    scene = np.median(frames[:: max(len(frames) // 15, 1)], axis=0).astype(np.uint8)
    still = cv2.cvtColor(cv2.resize(scene, size), cv2.COLOR_BGR2YUV_I420)
    width, height = size
    noise = np.random.default_rng(0).normal(0, 2, 2 * still.size).round().astype(np.int16)
    raw = work.folder / f"yard-{label(size)}-{visit.length}-{visit.enters}.i420"
    film = raw.with_suffix(".mp4")
    first, end = round(visit.enters * RATE), round(visit.leaves * RATE)
    with raw.open("wb") as file:
        for index in range(visit.length * RATE):
            grain = noise[index * 7919 % still.size :][: still.size].reshape(still.shape)
            frame = cv2.add(still, grain, dtype=cv2.CV_8U)
            if first <= index < end:
                left = width // 8 + (index - first) * width * 5 // (8 * (end - first))
                frame[height // 2 : height * 3 // 4, left : left + width // 20] = 20
            file.write(frame.tobytes())
    output_of(
        *("gst-launch-1.0", "-q", "filesrc", f"location={raw}"),
        *f"! rawvideoparse width={width} height={height} framerate={RATE}/1 ! x264enc".split(),
        *f"speed-preset=veryfast bframes=0 bitrate={max(width * height // 518, 100)}".split(),
        # With several threads the rate control follows their timing, and each run has another film.
        *(f"key-int-max={KEY_SECONDS * RATE}", "threads=1"),
        "option-string=scenecut=0:cpu-independent=1",
        *["!", "mp4mux", "!", "filesink", f"location={film}"],
    )
    raw.unlink()
    return film


def film(
    work: Workload, size: Size, seconds: int, visit: Visit, starts: tuple[int, ...], kind: str
) -> Path:
    """Has the visit's piece at each of `starts`, and is still between. `kind` is mp4 or h264."""
    path = work.folder / f"yard-{label(size)}-{seconds}-{len(starts)}-visits.{kind}"
    packing = "mp4mux" if kind == "mp4" else "h264parse ! video/x-h264,stream-format=byte-stream"
    words = [*f"concat name=all ! video/x-h264 ! {packing} ! filesink".split(), f"location={path}"]
    time = 0
    while time < seconds:
        part = visit if time in starts else Visit(STILL_SECONDS, 0, 0)
        words += shlex.split(f"{work.parsed(piece(work, size, part))} ! all.")
        time += part.length
    output_of("gst-launch-1.0", "-q", *words)
    return path
