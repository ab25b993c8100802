"""Small video files whose frames show their own numbers, for the Python module's tests."""

import re
import struct
import tempfile
from pathlib import Path

import numpy as np

import support

BITS = 8
X264 = "x264enc speed-preset=veryfast pass=quant quantizer=12 threads=1"
H264 = f"{X264} bframes=2 b-adapt=false key-int-max=12 ! h264parse"


def numbered(index, width, height):
    """I420 planes: the number in bars along the top, and below it slopes with no symmetry."""
    y, x = np.mgrid[:height, :width]
    luma = 50 + x * 90 // width + y * 50 // height + 15 * np.sin((x + 3 * index) / 7)
    bars = np.where(index >> (x * BITS // width) & 1, 220, 30)
    luma = np.where(y < height // 4, bars, luma)
    y, x = y[::2, ::2], x[::2, ::2]
    chroma = [110 + x * 40 // width, 145 - y * 40 // height]
    return [plane.astype(np.uint8) for plane in (luma, *chroma)]


def numbers(frames):
    """Reads them back from NCHW frames."""
    frames = np.asarray(frames)
    height, width = frames.shape[2:]
    bars = frames[:, 1, height // 8, (2 * np.arange(BITS) + 1) * width // (2 * BITS)] > 128
    return (bars @ (1 << np.arange(BITS))).tolist()


def make(path, encoding=f"{H264} ! mp4mux", size=(192, 144), count=40, rate=25, caps="", rest=""):
    support.need_elements(
        *re.findall(r"\b(?:avenc_\w+|\w+(?:enc|mux|parse|src))\b", f"{encoding} {rest}")
    )
    data = support.pack([numbered(index, *size) for index in range(count)], "I420")
    with tempfile.NamedTemporaryFile() as raw:
        raw.write(data)
        raw.flush()
        support.launch(
            f"filesrc location={raw.name} ! rawvideoparse format=i420 width={size[0]} "
            f"height={size[1]} framerate={rate}/1 {caps} ! {encoding} ! "
            f"filesink location={path} {rest}",
            "-q",
        )
    return Path(path)


def with_edit(source, target, first, count):
    """Copies an MP4 file of 25 frames a second, with an edit list that shows only some frames."""
    data = bytearray(Path(source).read_bytes())
    movie, media = (
        struct.unpack_from(">I", data, data.rindex(box) + 16)[0] for box in (b"mvhd", b"mdhd")
    )
    at = data.rindex(b"elst") + 12
    (start,) = struct.unpack_from(">I", data, at + 4)
    struct.pack_into(">II", data, at, count * movie // 25, start + first * media // 25)
    Path(target).write_bytes(data)
    return Path(target)


def with_wiped_frame(source, target, index):
    """Copies an MP4 file of one track, with zeros in place of a frame."""
    data = bytearray(Path(source).read_bytes())
    sizes = struct.unpack_from(f">{index + 1}I", data, data.rindex(b"stsz") + 16)
    at = struct.unpack_from(">I", data, data.rindex(b"stco") + 12)[0] + sum(sizes[:-1])
    data[at : at + sizes[-1]] = bytes(sizes[-1])
    Path(target).write_bytes(data)
    return Path(target)


def with_matrix(source, target, a, b, c, d):
    """Copies an MP4 file with a display matrix, which shows (x, y) at (ax + cy, bx + dy)."""
    data = bytearray(Path(source).read_bytes())
    box = data.rindex(b"tkhd")
    at = box + (56 if data[box + 4] else 44)
    data[at : at + 20] = struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)
    Path(target).write_bytes(data)
    return Path(target)
