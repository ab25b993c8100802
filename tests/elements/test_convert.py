"""The scalers' conversions between formats, against the standards' formulas."""

import cv2
import numpy as np
import pytest

from support import assert_same, noise, output_of, process, run, unpack

BARS = np.array([[r, g, b] for r in (191, 0) for g in (191, 0) for b in (191, 0)], np.uint8)
MATRICES = {"4": (0.299, 0.114), "3": (0.2126, 0.0722), "6": (0.2627, 0.0593)}


def to_yuv(rgb, matrix="4", full=False, depth=8):
    kr, kb = MATRICES[matrix]
    r, g, b = np.moveaxis(rgb / 255, -1, 0)
    y = kr * r + (1 - kr - kb) * g + kb * b
    u, v = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
    unit = 1 << (depth - 8)
    black, luma, chroma = (
        (0, 2**depth - 1, 2**depth - 1) if full else (16 * unit, 219 * unit, 224 * unit)
    )
    planes = [black + luma * y, 128 * unit + chroma * u, 128 * unit + chroma * v]
    return [np.clip(plane, 0, 2**depth - 1) for plane in planes]


def bars(width, height):
    return BARS[np.arange(width) * 8 // width][None].repeat(height, 0)


def semi_planar(planes, kind, shift=0):
    y, u, v = (np.rint(plane).astype(kind) << shift for plane in planes)
    return [y, np.stack([u[::2, ::2], v[::2, ::2]], -1)]


def assert_bars(rgb, tolerance):
    centres = (np.arange(8) * 2 + 1) * rgb.shape[1] // 16
    assert_same([rgb[:, centres]], [bars(8, len(rgb))], tolerance)
    assert_same(
        [rgb[:, -1], rgb[:, 0]], list(BARS[[-1, 0]][:, None].repeat(len(rgb), 1)), tolerance
    )


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
def test_matrices_and_ranges(matrix, full):
    caps = f",colorimetry={1 if full else 2}:{matrix}:5:1"
    rgb = noise("RGB", 64, 32)
    element = "cudaupscale backend=cpu"
    assert_same(
        process([rgb], "RGB", element, "Y444", out_caps=caps)[0], to_yuv(rgb, matrix, full), 0.51
    )

    deep = [np.rint(plane).astype(np.uint16) for plane in to_yuv(rgb, matrix, full, 12)]
    assert_same(process([deep], "Y444_12LE", element, "RGB", caps=caps), [rgb])
    as_bt709 = process(
        [deep], "Y444_12LE", element, "Y444", caps=caps, out_caps=",colorimetry=bt709"
    )
    assert_same(as_bt709[0], to_yuv(rgb, "3"), 0.6)


@pytest.mark.parametrize("between", ["", "! video/x-raw,width=641,height=361 ! cudaupscale"])
@pytest.mark.parametrize("format", ["NV12", "P010_10LE"])
def test_bars_to_an_odd_size(backend, format, between):
    depth, kind, shift = (8, np.uint8, 0) if format == "NV12" else (10, np.uint16, 6)
    frame = semi_planar(to_yuv(bars(1280, 720), "3", depth=depth), kind, shift)
    elements = f"cudadownscale backend={backend} {between}"
    assert_bars(process([frame], format, elements, "RGB", (641, 361))[0], 2)


@pytest.mark.parametrize("caps", ["", ",colorimetry=1:4:7:1"])
def test_colours_survive_enlarging_past_576_rows(backend, caps):
    frame = semi_planar(to_yuv(bars(720, 576), full=bool(caps)), np.uint8)
    element = f"cudaupscale backend={backend} factor=2"
    assert_bars(process([frame], "NV12", element, "RGB", (1440, 1152), caps)[0], 2)

    before = process([frame], "NV12", "videoconvert", "RGB", caps=caps)[0]
    elements = f"{element} ! video/x-raw,format=NV12 ! videoconvert"
    after = process([frame], "NV12", elements, "RGB", (1440, 1152), caps)[0]
    assert_same([after[::2, 90::180]], [before[:, 45::90]])


def test_repacking_is_exact(backend):
    y, uv = noise("NV12", 51, 33)
    element = f"cudaupscale backend={backend}"
    assert_same(process([[y, uv]], "NV12", element, "I420")[0], [y, uv[..., 0], uv[..., 1]])
    deep = process([[y, uv]], "NV12", element, "P010_10LE")[0]
    assert_same(deep, [y * 256.0, uv * 256.0])
    assert_same(process([deep], "P010_10LE", element, "NV12")[0], [y, uv])


def test_alpha_and_grey():
    element = "cudaupscale backend=cpu"
    rgba = noise("RGBA", 20, 10)
    assert_same(process([rgba], "RGBA", element, "ABGR"), [rgba[..., ::-1]])
    assert_same(process([rgba], "RGBA", element, "RGBA64_LE"), [rgba * 257.0])
    assert set(process([rgba], "RGBx", element, "BGRA")[0][..., 3].flat) == {255}
    assert_same(
        process([rgba], "RGBA", element, "GRAY8"), [cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)], 1
    )
    grey = noise("GRAY8", 20, 10)
    assert_same(process([grey], "GRAY8", element, "RGBP")[0], [grey] * 3)


def test_luma_becomes_gray(backend):
    frame = noise("NV12", 50, 30)
    element = f"cudaupscale backend={backend}"
    full = process([frame], "NV12", element, "GRAY8", caps=",colorimetry=1:4:0:0")
    assert_same(full, [frame[0]])
    limited = process([frame], "NV12", element, "GRAY8", caps=",colorimetry=bt709")
    assert_same(limited, [np.clip((frame[0] - 16.0) * 255 / 219, 0, 255)], tolerance=0.51)


@pytest.mark.parametrize(
    ("site", "x", "y"), [("jpeg", 0.5, 0.5), ("mpeg2", 0, 0.5), ("cosited", 0, 0)]
)
def test_chroma_is_sited_as_the_caps_say(site, x, y):
    """U rises to the right and V downwards, so a sample's value tells where it was taken."""
    rows, columns = np.mgrid[:16, :16]
    full = [np.full((16, 16), 100), 8 * columns + 40, 8 * rows + 40]
    sited = [full[0], full[1][::2, ::2] + 8 * x, full[2][::2, ::2] + 8 * y]
    element, caps = "cudaupscale backend=cpu", f",chroma-site={site}"

    def inner(planes):
        return [plane[1:-1, 1:-1] for plane in planes]

    assert_same(inner(process([sited], "I420", element, "Y444", caps=caps)[0]), inner(full))
    assert_same(inner(process([full], "Y444", element, "I420", out_caps=caps)[0]), inner(sited))


def test_every_format_is_read_and_written_as_videoconvert_does():
    listing = run("gst-inspect-1.0", "cudaupscale").stdout
    formats = sorted(
        {word.strip(",") for word in listing.replace("(string)", " @").split() if word[0] == "@"}
    )
    assert len(formats) > 30
    source = "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xffc08030"
    size = "width=18,height=10"
    for format in (name[1:] for name in formats if "GRAY" not in name):
        caps = f"video/x-raw,{size},format={format}"
        rgb = f"video/x-raw,{size},format=RGB"
        for first, second in [
            ("videoconvert", "cudaupscale backend=cpu"),
            ("cudaupscale backend=cpu", "videoconvert"),
        ]:
            output = output_of(f"{source} ! {rgb} ! {first} ! {caps} ! {second} ! {rgb}")
            colour = unpack(output, "RGB", 18, 10)[0]
            assert np.abs(colour - np.array([0xC0, 0x80, 0x30])).max() <= 3, (format, first)


def test_the_largest_size(backend):
    flat = np.full((3, 3), 77, np.uint8)
    elements = (
        f"cudaupscale backend={backend} width=16384 height=16384 ! "
        f"cudadownscale backend={backend} method=area"
    )
    assert process([flat], "GRAY8", elements, size=(1, 1))[0].tolist() == [[77]]
