"""Model files, as docs/numerics.md specifies them, and what happens to them on disk."""

import os
import resource
import signal
import stat
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ROOT, assert_same, launch, process, scene

VERSION_1 = (ROOT / "tests/data/version-1.model").read_bytes()
HEADER = struct.Struct("<8s6I2Q")
MODEL = Path("model")
SOURCE = "videotestsrc num-buffers=3 ! video/x-raw,format=BGR,width=8,height=6"

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def version_1_frames():
    """The file has learned the first 12 of these, with the default settings."""
    y, x, c = np.mgrid[:6, :8, :3]
    still = 30 + 20 * x + 7 * y + 11 * c
    return [
        np.where(x == t % 5, 250 - 40 * (t % 3) - 9 * c, still + (t * (x + y)) % 4).astype(np.uint8)
        for t in range(30)
    ]


def masks_of(frames, backend):
    return process(frames, "BGR", f"cudamog2 backend={backend} model-location={MODEL}", "GRAY8")


def opencv_masks(frames):
    subtractor = cv2.createBackgroundSubtractorMOG2()
    return [subtractor.apply(frame) for frame in frames]


def sealed(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


def patched(offset, format, *values):
    data = bytearray(VERSION_1)
    struct.pack_into("<" + format, data, offset, *values)
    return bytes(data)


def run_with(location=MODEL, **options):
    pipeline = f"{SOURCE} ! cudamog2 backend=cpu model-location={location} ! fakesink"
    return launch(pipeline, env={"LC_ALL": "C"}, **options)


def assert_one_error(result, words):
    (line,) = [line for line in result.stderr.splitlines() if "ERROR: from element" in line]
    assert words in line


def test_resumed_masks_are_those_of_an_unbroken_opencv(backend):
    frames = scene()
    legs = [(frames[:7], backend), (frames[7:60], "cpu"), (frames[60:], backend)]
    assert_same([mask for leg in legs for mask in masks_of(*leg)], opencv_masks(frames))


def test_version_1_is_read(backend):
    MODEL.write_bytes(VERSION_1)
    frames = version_1_frames()
    assert_same(masks_of(frames[12:], backend), opencv_masks(frames)[12:])


def test_version_1_is_written(backend):
    masks_of(version_1_frames()[:12], backend)
    assert MODEL.read_bytes() == VERSION_1


def test_the_file_is_as_documented():
    *header, modes = HEADER.unpack_from(VERSION_1)
    assert header == [b"CMMODEL\n", 1, 8, 6, 3, 5, 0, 12]
    assert sealed(VERSION_1) == VERSION_1
    counts = np.frombuffer(VERSION_1, np.uint8, 48, HEADER.size)
    records = np.frombuffer(VERSION_1[HEADER.size + 48 : -4], "<f4").reshape(modes, 5)
    assert counts.sum() == modes
    assert counts.min() == 1 < counts.max()

    # The weighted means are the background picture.
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for frame in version_1_frames()[:12]:
        subtractor.apply(frame)
    subtractor.setBackgroundRatio(2)
    starts = np.cumsum(counts, dtype=int) - counts
    picture = np.add.reduceat(records[:, :1] * records[:, 1:4], starts).reshape(6, 8, 3)
    assert_same([picture], [subtractor.getBackgroundImage()], 0.51)
    assert ((records[:, 4] >= 4) & (records[:, 4] <= 75)).all()


def test_the_scene_state_of_version_1(backend):
    """Another length, or another meaning of its words, needs a new version."""
    head = patched(28, "I", 4100)[: HEADER.size]
    MODEL.write_bytes(sealed(head + bytes(4 * 4100) + VERSION_1[HEADER.size :]))
    detector = f"cudamotiondetect backend={backend} n-mixtures=5 model-location={MODEL}"
    launch(f"{SOURCE} ! {detector} ! fakesink")
    assert HEADER.unpack_from(MODEL.read_bytes())[6:8] == (4100, 15)


BAD_FILES = {
    "empty": (b"", "cut off"),
    "half-a-header": (VERSION_1[:20], "cut off"),
    "a-byte-short": (VERSION_1[:-1], "cut off"),
    "a-byte-long": (VERSION_1 + b"\0", "damaged"),
    "text": (b"Some notes.\n" * 50, "not a model file"),
    "newer": (sealed(patched(8, "I", 3)), "version 3"),
    "changed": (patched(100, "f", 1.5), "checksum"),
    "no-width": (sealed(patched(12, "I", 0)), "out of range"),
    "two-channels": (sealed(patched(20, "I", 2)), "out of range"),
    "17-mixtures": (sealed(patched(24, "I", 17)), "out of range"),
    "huge-scene": (sealed(patched(28, "I", 2**32 - 1)), "cut off"),
    "no-frames": (sealed(patched(32, "Q", 0)), "out of range"),
    "endless-frames": (sealed(patched(32, "Q", 2**63 - 1)), "out of range"),
    "wrapping-size": (sealed(patched(40, "Q", 2**62 + VERSION_1[40])), "out of range"),
    "too-many-modes": (sealed(patched(48, "2B", sum(VERSION_1[48:50]), 0)), "numbers of modes"),
    "wrong-total": (sealed(patched(48, "B", 0)), "numbers of modes"),
    "nan-weight": (sealed(patched(96, "f", np.nan)), "a weight or a variance"),
    "negative-variance": (sealed(patched(112, "f", -1)), "a weight or a variance"),
    "other-size": (sealed(patched(12, "2I", 6, 8)), "is for 6x8"),
}


@pytest.mark.parametrize(("data", "words"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_and_kept(data, words):
    MODEL.write_bytes(data)
    result = run_with(check=False)
    assert result.returncode != 0
    assert words in next(line for line in result.stderr.splitlines() if "ERROR" in line)
    assert result.stderr.count("model file") == 1
    assert MODEL.read_bytes() == data
    assert os.listdir() == ["model"]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_regular_file_will_do(make):
    make(MODEL)
    assert_one_error(run_with(check=False), "not a regular file")


def test_a_missing_folder_is_reported_at_the_start():
    result = run_with("no/model", check=False)
    assert_one_error(result, 'cannot be saved to "no/model"')
    assert "PLAYING" not in result.stdout


def test_the_file_is_replaced_and_not_rewritten():
    MODEL.write_bytes(VERSION_1)
    MODEL.chmod(0o600)
    with MODEL.open("rb") as old:
        run_with()
        assert old.read() == VERSION_1
    assert HEADER.unpack_from(MODEL.read_bytes())[7] == 15
    assert stat.S_IMODE(MODEL.stat().st_mode) == 0o600


def test_a_link_stays_a_link():
    Path("folder").mkdir()
    Path("folder/link").symlink_to("../model")
    for frames in (3, 6):
        run_with("folder/link")
        assert Path("folder/link").is_symlink()
        assert HEADER.unpack_from(MODEL.read_bytes())[7] == frames


def test_a_failed_write_leaves_the_old_file():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    MODEL.write_bytes(VERSION_1)
    assert_one_error(run_with(check=False, preexec_fn=limit_file_size), "cannot be saved")
    assert MODEL.read_bytes() == VERSION_1
    assert os.listdir() == ["model"]


def test_a_process_that_is_killed_while_it_saves_leaves_no_other_file():
    def die_at_500_bytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("needs a file system with unnamed files")
    MODEL.write_bytes(VERSION_1)
    assert run_with(check=False, preexec_fn=die_at_500_bytes).returncode == -signal.SIGXFSZ
    assert MODEL.read_bytes() == VERSION_1
    assert os.listdir() == ["model"]
