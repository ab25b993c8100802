"""The scalers' filters against OpenCV, PyTorch and Pillow."""

import cv2
import numpy as np
import pytest
from PIL import Image

from support import assert_same, noise, output_of, plane_shapes, process, unpack

SIZES = [
    ((768, 576), (2560, 1440)),
    ((2560, 1440), (768, 576)),
    ((64, 48), (32, 24)),
    ((101, 67), (33, 200)),
    ((1283, 7), (1201, 7)),
    ((1, 1), (5, 3)),
    ((9, 7), (1, 1)),
    ((16384, 8), (3, 4)),
    ((8, 16384), (4, 701)),
]


def opencv(interpolation):
    return lambda component, size: cv2.resize(component, size, interpolation=interpolation)


def pillow(filter):
    return lambda component, size: np.asarray(
        Image.fromarray(component.astype(np.float32)).resize(size, filter)
    )


def pytorch(mode):
    def resize(component, size):
        torch = pytest.importorskip("torch")
        batch = torch.from_numpy(component.astype(np.float64))[None, None]
        return torch.nn.functional.interpolate(batch, size[::-1], mode=mode, antialias=True)[
            0, 0
        ].numpy()

    return resize


LIBRARIES = {
    "nearest-opencv": ("method=nearest", opencv(cv2.INTER_NEAREST)),
    "bilinear-opencv": ("antialias=false", opencv(cv2.INTER_LINEAR)),
    "bicubic-opencv": ("method=bicubic antialias=false", opencv(cv2.INTER_CUBIC)),
    "area-opencv": ("method=area", opencv(cv2.INTER_AREA)),
    "lanczos-opencv": ("method=lanczos antialias=false", opencv(cv2.INTER_LANCZOS4)),
    "bilinear-pytorch": ("", pytorch("bilinear")),
    "bicubic-pytorch": ("method=bicubic", pytorch("bicubic")),
    "lanczos-pillow": ("method=lanczos", pillow(Image.LANCZOS)),
}


def by_library(frame, format, size, resize):
    """One component at a time: OpenCV halves two-channel images with a rounding of their own."""
    planes = frame if isinstance(frame, list) else [frame]
    top = np.iinfo(planes[0].dtype).max
    resized = [
        cv2.merge([resize(component, (shape[1], shape[0])) for component in cv2.split(plane)])
        for plane, shape in zip(planes, plane_shapes(format, *size), strict=True)
    ]
    resized = [np.clip(np.rint(plane.astype(float)), 0, top) for plane in resized]
    return resized if len(resized) > 1 else resized[0]


def check(backend, library, format, source, size):
    properties, resize = LIBRARIES[library]
    if "LE" in format and library in ("bilinear-opencv", "bicubic-opencv") and not cv2.ipp.useIPP():
        pytest.skip("without IPP, OpenCV rounds positions too coarsely for 16 bits")
    frame = noise(format, *source)
    exact = library == "nearest-opencv" or (library == "bilinear-opencv" and "LE" not in format)
    got = process([frame], format, f"cudadownscale backend={backend} {properties}", size=size)
    assert_same(got, [by_library(frame, format, size, resize)], 0 if exact else 1)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("source", "size"), SIZES, ids=str)
@pytest.mark.parametrize("format", ["BGR", "NV12", "GRAY16_LE"])
def test_every_ratio(format, source, size, library):
    check("cpu", library, format, source, size)


@pytest.mark.parametrize("library", LIBRARIES)
def test_both_back_ends(backend, library):
    check(backend, library, "I420", (641, 363), (200, 150))


@pytest.mark.parametrize("format", ["GRAY8", "xRGB", "NV21", "NV16", "GBR", "RGBA64_LE", "P016_LE"])
def test_other_formats(format):
    check("cpu", "bilinear-opencv", format, (63, 47), (100, 31))
    check("cpu", "lanczos-pillow", format, (63, 47), (100, 31))


@pytest.mark.parametrize("library", ["nearest-opencv", "bilinear-opencv"])
@pytest.mark.parametrize("size", [(29, 20), (701, 3), (20, 90), (100, 90)], ids=str)
@pytest.mark.parametrize("format", ["BGR", "RGBA", "RGBA64_LE"])
def test_packed_rgb_equals_its_channels_scaled_as_grey(backend, format, size, library):
    """Packed RGB has kernels of its own."""
    element = f"cudadownscale backend={backend} {LIBRARIES[library][0]}"
    frame = noise(format, 63, 47)
    grey = "GRAY16_LE" if "LE" in format else "GRAY8"
    channels = process(list(cv2.split(frame)), grey, element, size=size)
    assert_same(process([frame], format, element, size=size), [cv2.merge(channels)])


def test_antialias_leaves_bilinear_enlarging_alone():
    frame = noise("BGR", 33, 21)
    assert_same(
        process([frame], "BGR", "cudaupscale", size=(90, 21)), [cv2.resize(frame, (90, 21))]
    )


def test_a_step_widened(backend):
    row = np.array([[0, 255]], np.uint8)
    got = process([row], "GRAY8", f"cudaupscale backend={backend}", size=(4, 1))
    assert got[0].tolist() == [[0, 64, 191, 255]]


@pytest.mark.parametrize(("method", "levels"), [("bilinear", {113, 142}), ("area", {85, 170})])
def test_stripes_do_not_alias(backend, method, levels):
    stripes = np.tile(np.array([0, 255], np.uint8), (4, 960))
    got = process(
        [stripes], "GRAY8", f"cudadownscale backend={backend} method={method}", size=(640, 4)
    )
    assert set(got[0][:, 1:-1].flat) == levels


def test_nearest_makes_no_new_labels(backend):
    mask = np.random.default_rng(0).choice(np.array([0, 127, 255], np.uint8), (67, 101))
    element = f"cudaupscale backend={backend} method=nearest"
    got = process([mask], "GRAY8", f"{element} factor=1.7 ! {element}", size=(45, 31))
    assert set(got[0].flat) == {0, 127, 255}


@pytest.mark.parametrize("library", LIBRARIES)
def test_flat_stays_flat(library):
    flat = np.full((301, 1003), 65001, np.uint16)
    got = process(
        [flat], "GRAY16_LE", f"cudadownscale {LIBRARIES[library][0]} backend=cpu", size=(7, 450)
    )
    assert set(got[0].flat) == {65001}


@pytest.mark.parametrize("library", ["bilinear-opencv", "area-opencv", "lanczos-pillow"])
def test_crop_equals_cropping_first(library):
    properties, resize = LIBRARIES[library]
    frame = noise("BGR", 101, 67)
    element = f"cudadownscale backend=cpu {properties} crop=<7,3,80,51>"
    got = process([frame], "BGR", element, size=(33, 20))
    assert_same(got, [by_library(frame[3:54, 7:87], "BGR", (33, 20), resize)], 1)


def test_videocrop_may_use_a_crop_meta(backend):
    source = "videotestsrc num-buffers=1 pattern=zone-plate kx2=80 ! video/x-raw,format=NV12"
    crop = f"{source},width=64,height=48 ! videocrop left=6 top=4 right=10"
    cropped = unpack(output_of(crop), "NV12", 48, 44)[0]
    got = unpack(output_of(f"{crop} ! cudaupscale backend={backend} factor=2"), "NV12", 96, 88)
    assert_same(got, [by_library(cropped, "NV12", (96, 88), opencv(cv2.INTER_LINEAR))])


def test_borders(backend):
    element = f"cudadownscale backend={backend} add-borders=true antialias=false"
    frame = noise("RGB", 160, 90)
    expected = np.full((64, 64, 3), (0x11, 0x72, 0xF0), np.uint8)
    expected[14:50] = cv2.resize(frame, (64, 36))
    assert_same(
        process([frame], "RGB", f"{element} border-color=0xff1172f0", size=(64, 64)), [expected]
    )

    tall = noise("NV12", 40, 80)
    y, uv = process([tall], "NV12", element, size=(41, 41))[0]
    inner = by_library(tall, "NV12", (20, 41), opencv(cv2.INTER_LINEAR))
    assert_same([y[:, 10:30], uv[:, 5:15]], inner)
    assert set(np.delete(y, np.s_[10:30], 1).flat) == {16}
    assert set(np.delete(uv, np.s_[5:15], 1).flat) == {128}
