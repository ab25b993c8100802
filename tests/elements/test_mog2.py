"""cudamog2 against OpenCV."""

import cv2
import numpy as np
import pytest

from support import assert_same, process, scene

SETTERS = {
    "history": "setHistory",
    "var-threshold": "setVarThreshold",
    "var-threshold-gen": "setVarThresholdGen",
    "n-mixtures": "setNMixtures",
    "background-ratio": "setBackgroundRatio",
    "var-init": "setVarInit",
    "var-min": "setVarMin",
    "var-max": "setVarMax",
    "complexity-reduction": "setComplexityReductionThreshold",
    "detect-shadows": "setDetectShadows",
    "shadow-value": "setShadowValue",
    "shadow-threshold": "setShadowThreshold",
}


def opencv(frames, settings=None, background=False):
    settings = dict(settings or {})
    rate = settings.pop("learning-rate", -1)
    model = cv2.createBackgroundSubtractorMOG2()
    for name, value in settings.items():
        getattr(model, SETTERS[name])(value)
    results = []
    for frame in frames:
        mask = model.apply(frame, learningRate=rate)
        results.append(model.getBackgroundImage() if background else mask)
    return results


def gray(frames):
    return [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]


def to_nv12(frame):
    yuv = cv2.cvtColor(frame, cv2.COLOR_BGR2YCrCb)
    return [yuv[..., 0].copy(), yuv[::2, ::2, :0:-1].copy()]


def from_nv12(planes):
    return cv2.cvtColorTwoPlane(*planes, cv2.COLOR_YUV2BGR_NV12)


def test_the_scene_has_every_label():
    labels = np.array(opencv(scene())[20:])
    assert all((labels == value).mean() > 0.005 for value in (0, 127, 255))


@pytest.mark.parametrize("format", ["BGR", "GRAY8"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        *({"learning-rate": rate} for rate in (0, 0.002, 0.05, 0.5, 0.97, 1)),
        {"history": 20, "detect-shadows": False},
        {"history": 1},
        {"n-mixtures": 1},
        {"n-mixtures": 3, "learning-rate": 0.1, "complexity-reduction": 0.4},
        {"n-mixtures": 12, "complexity-reduction": 0, "var-threshold-gen": 2},
        {"var-min": 90, "var-max": 10, "var-init": 40},
        {"var-threshold": 5, "var-threshold-gen": 20, "background-ratio": 0.5},
        {"background-ratio": 0, "shadow-value": 50, "shadow-threshold": 0.8},
        {"learning-rate": 0.9, "complexity-reduction": 1},
    ],
    ids=str,
)
def test_masks_equal_opencv(backend, format, settings):
    frames = scene(97, 65) if format == "BGR" else gray(scene(97, 65))
    properties = " ".join(f"{name}={str(value).lower()}" for name, value in settings.items())
    masks = process(frames, format, f"cudamog2 backend={backend} {properties}", "GRAY8")
    assert_same(masks, opencv(frames, settings))


@pytest.mark.parametrize(
    "format", ["RGB", "BGRx", "RGBx", "BGRA", "RGBA", "ARGB", "ABGR", "xRGB", "xBGR"]
)
def test_byte_order_changes_nothing(backend, format):
    junk = np.random.default_rng(0).integers(0, 256, (120, 66, 98), np.uint8)
    frames = [
        np.stack([frame[..., "BGR".find(c)] if c in "BGR" else extra for c in format], -1)
        for frame, extra in zip(scene(), junk, strict=True)
    ]
    assert_same(process(frames, format, f"cudamog2 backend={backend}", "GRAY8"), opencv(scene()))


@pytest.mark.parametrize("format", ["NV12", "I420"])
def test_bt601_equals_opencv_after_cvtcolor(backend, format):
    nv12 = [to_nv12(frame) for frame in scene()]
    frames = nv12 if format == "NV12" else [[y, uv[..., 0], uv[..., 1]] for y, uv in nv12]
    masks = process(frames, format, f"cudamog2 backend={backend}", "GRAY8")
    assert_same(masks, opencv([from_nv12(frame) for frame in nv12]))


@pytest.mark.parametrize(
    ("colorimetry", "kr", "kb", "full"),
    [("bt709", 0.2126, 0.0722, False), ("1:4:0:0", 0.299, 0.114, True)],
)
def test_matrix_and_range_follow_the_caps(backend, colorimetry, kr, kb, full):
    def convert(planes):
        y = planes[0] * 1.0 if full else np.maximum(planes[0] - 16.0, 0) * 255 / 219
        uv = (planes[1].repeat(2, 0).repeat(2, 1) - 128.0) * (1 if full else 255 / 224)
        b, r = y + 2 * (1 - kb) * uv[..., 0], y + 2 * (1 - kr) * uv[..., 1]
        bgr = np.stack([b, (y - kr * r - kb * b) / (1 - kr - kb), r], -1)
        return np.clip(np.floor(bgr + 0.5), 0, 255).astype(np.uint8)

    frames = [to_nv12(frame) for frame in scene()]
    element = f"cudamog2 backend={backend}"
    masks = np.array(process(frames, "NV12", element, "GRAY8", caps=f",colorimetry={colorimetry}"))
    assert (masks != opencv([convert(frame) for frame in frames])).mean() < 1e-4
    assert (masks != opencv([from_nv12(frame) for frame in frames])).mean() > 1e-3


@pytest.mark.parametrize(
    "format", ["GRAY16_LE", "GBR_16LE", "RGBP", "P010_10LE", "Y444", "I422_12LE"]
)
def test_other_depths_and_planes_give_the_masks_of_8_bits(backend, format):
    def stored(frame):
        b, g, r = cv2.split(frame)
        y, uv = to_nv12(frame)
        u, v = cv2.split(uv.repeat(2, 0))
        return {
            "GRAY16_LE": g * np.uint16(257),
            "GBR_16LE": [c * np.uint16(257) for c in (g, b, r)],
            "RGBP": [r, g, b],
            "P010_10LE": [c * np.uint16(256) for c in (y, uv)],
            "Y444": [y, u.repeat(2, 1), v.repeat(2, 1)],
            "I422_12LE": [c * np.uint16(16) for c in (y, u, v)],
        }[format]

    frames = [stored(frame) for frame in scene()]
    seen = scene()
    if format == "GRAY16_LE":
        seen = [frame[..., 1].copy() for frame in scene()]
    elif format in ("P010_10LE", "Y444", "I422_12LE"):
        seen = [from_nv12(to_nv12(frame)) for frame in scene()]
    assert_same(process(frames, format, f"cudamog2 backend={backend}", "GRAY8"), opencv(seen))

    everything = f"cudamog2 backend={backend} output=foreground detect-shadows=false"
    assert_same(process(frames[:1], format, everything), frames[:1])


def test_luma(backend):
    element = f"cudamog2 backend={backend} color-space=luma"
    assert_same(process(scene(), "BGR", element, "GRAY8"), opencv(gray(scene())))
    nv12 = [to_nv12(frame) for frame in scene()]
    assert_same(process(nv12, "NV12", element, "GRAY8"), opencv([y for y, _ in nv12]))


@pytest.mark.parametrize("format", ["BGR", "GRAY8"])
def test_background_and_foreground(backend, format):
    frames = scene(97, 65) if format == "BGR" else gray(scene(97, 65))
    element = f"cudamog2 backend={backend} output="
    assert_same(process(frames, format, element + "background"), opencv(frames, background=True))
    cut_out = [
        cv2.bitwise_and(frame, frame, mask=(mask == 255).astype(np.uint8))
        for frame, mask in zip(frames, opencv(frames), strict=True)
    ]
    assert_same(process(frames, format, element + "foreground"), cut_out)


def test_pictures_in_yuv(backend):
    still = [np.full((6, 8), 120, np.uint8), np.full((3, 4, 2), (100, 150), np.uint8)]
    visited = [plane.copy() for plane in still]
    visited[0][2:4, 2:6], visited[1][1, 1:3] = 220, (140, 110)
    frames = [still] * 30 + [visited]
    element = f"cudamog2 backend={backend} output="
    assert_same(process(frames, "NV12", element + "background")[-1], still, tolerance=1)

    expected = [np.full((6, 8), 16, np.uint8), np.full((3, 4, 2), 128, np.uint8)]
    expected[0][2:4, 2:6], expected[1][1, 1:3] = 220, (140, 110)
    assert_same(process(frames, "NV12", element + "foreground")[-1], expected)


@pytest.mark.parametrize("format", ["BGR", "GRAY8"])
def test_the_whole_chain_equals_opencv(backend, format):
    frames = scene(768, 576, 24) if format == "BGR" else gray(scene(768, 576, 24))
    chain = (
        f"cudaupscale backend={backend} width=2560 height=1440 ! "
        f"cudamog2 backend={backend} learning-rate=0.05 queue-depth=8 ! "
        f"cudadownscale backend={backend} width=768 height=576 antialias=false"
    )
    large = opencv([cv2.resize(frame, (2560, 1440)) for frame in frames], {"learning-rate": 0.05})
    assert_same(process(frames, format, chain, "GRAY8"), [cv2.resize(m, (768, 576)) for m in large])
