"""What cudaforeground finds, and its model files."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ROOT, assert_same, launch, output_of, process, source_of, unpack
from support.films import HEIGHT, WIDTH, shoot, street, with_thing, with_walker

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def masks_of(frames, settings="backend=cpu", format="BGR", rate=25):
    height, width = frames[0].shape[:2]
    with source_of(frames, format) as source:
        file = source.partition(" ! ")[0]
        raw = f"rawvideoparse format={format.lower()} width={width} height={height}"
        chain = f"{raw} framerate={rate}/1 ! cudaforeground {settings} ! video/x-raw,format=GRAY8"
        return np.array(unpack(output_of(f"{file} ! {chain}"), "GRAY8", width, height))


def overlap(mask, truth):
    return ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum()


def walk():
    return list(shoot(lambda t: with_walker(street(), t - 1), 2))


WALKER = with_walker(np.zeros((HEIGHT, WIDTH, 3)), 24 / 25)[..., 0] > 0


@pytest.mark.parametrize("format", ["BGR", "GRAY8"])
@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (1280, 720), (4096, 2160)])
def test_the_mask_is_the_thing(size, format, backend):
    frames = [cv2.resize(frame, size) for frame in (*walk()[:3], walk()[-1])]
    if format == "GRAY8":
        frames = [frame[..., 2].copy() for frame in frames]
    masks = masks_of(frames, f"backend={backend}", format)
    assert not masks[:3].any()
    assert set(np.unique(masks[3])) == {0, 255}
    assert overlap(masks[3], cv2.resize(np.float32(WALKER), size) > 0.5) > 0.88


def test_the_foreground_is_the_input_within_the_mask(backend):
    frames = walk()
    shown = process(frames, "BGR", f"cudaforeground backend={backend} output=foreground")
    assert_same(shown, [f & m[..., None] for f, m in zip(frames, masks_of(frames), strict=True)])


@pytest.mark.parametrize("scale", [1, 3])
def test_the_background_is_the_scene_without_the_walker(scale, backend):
    def enlarged(picture):
        return cv2.resize(np.float32(picture), None, fx=scale, fy=scale)

    frames = [np.uint8(enlarged(frame)) for frame in walk()]
    shown = process(frames, "BGR", f"cudaforeground backend={backend} output=background")[-1]
    error = np.abs(shown - enlarged(street()))
    assert error.mean() < 2.5
    assert error[enlarged(WALKER) > 0.5].mean() < 4


@pytest.mark.parametrize("rate", [1, 10, 60])
def test_a_thing_that_stands_is_absorbed_on_time(rate):
    frames = list(shoot(lambda t: with_thing(street(), 100) if t >= 3 else street(), 7.5, rate))
    masks = masks_of(frames, "backend=cpu absorb-time=2.5", rate=rate)
    seen = np.flatnonzero(masks[:, 130, 107]) / rate
    assert (seen[0], seen[-1]) == pytest.approx((3, 5.5), abs=0.5 / rate + 0.02)
    assert not masks[-1].any()


def test_a_ghost_is_gone_long_before_that():
    frames = list(shoot(lambda t: with_thing(street(), 100) if t < 2 else street(), 4))
    masks = masks_of(frames)
    assert masks[50, 130, 107]
    assert not masks[65:].any()


def test_sensitivity():
    def picture(time):
        return street() + with_walker(np.zeros_like(street()), time - 2).any(2, keepdims=True) * 30

    frames = list(shoot(picture, 3))
    low, high = (masks_of(frames, f"backend=cpu sensitivity={value}")[-1] for value in (0, 1))
    assert not low.any()
    assert overlap(high, WALKER) > 0.8


VERSION_2 = ROOT / "tests/data/version-2.model"


def tiny_frames():
    """The file has learned the first 12 of these."""
    y, x, c = np.mgrid[:12, :20, :3]
    still = 40 + 6 * x + 4 * y + 20 * c
    walker = [(abs(x - t + 10) < 4) & (y > 2) & (t > 8) for t in range(24)]
    return [np.uint8(np.where(at, 250, still + t * (x + y) % 3)) for t, at in enumerate(walker)]


def test_version_2_is_written_and_read(backend):
    frames, settings = tiny_frames(), f"backend={backend} model-location=model"
    masks_of(frames[:12], settings)
    assert Path("model").read_bytes() == VERSION_2.read_bytes()
    resumed = masks_of(frames[12:], settings)
    assert resumed.any()
    assert_same(resumed, masks_of(frames)[12:])


def test_version_2_is_as_documented():
    data = VERSION_2.read_bytes()
    header = (b"CMMODEL\n", 2, b"CONS", 20, 12, 20, 12, 12, 0, 0, 0, 0, 20, 12)
    assert struct.unpack_from("<8sI4s4IQ2I4i", data) == header
    assert len(data) == 64 + 68 + 2048 + 2 * 2 + 51 * 20 * 12 + 4
    assert data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))


@pytest.mark.parametrize(
    ("element", "width", "words"),
    [
        ("cudaforeground", 24, "is for 20x12, but the element works on 24x12"),
        ("cudamotiondetect", 20, "another kind of element"),
        ("cudamog2", 20, "holds a consensus model"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(element, width, words):
    Path("model").write_bytes(VERSION_2.read_bytes())
    source = f"videotestsrc num-buffers=2 ! video/x-raw,width={width},height=12"
    assert (
        words in launch(f"{source} ! {element} model-location=model ! fakesink", check=False).stderr
    )
    assert Path("model").read_bytes() == VERSION_2.read_bytes()
