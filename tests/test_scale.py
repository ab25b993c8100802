"""The scalers against OpenCV and Pillow."""

import cv2
import numpy as np
import pytest
from PIL import Image

from support import assert_same, noise, plane_shapes, process

SIZES = [
    ((768, 576), (2560, 1440)),
    ((2560, 1440), (768, 576)),
    ((64, 48), (32, 24)),
    ((101, 67), (33, 200)),
    ((1, 1), (5, 3)),
    ((9, 7), (1, 1)),
    ((16384, 2), (3, 1)),
]


def each_plane(frame, format, size, resize):
    planes = frame if isinstance(frame, list) else [frame]
    shapes = plane_shapes(format, *size)
    # One component at a time: OpenCV halves two-channel images with a rounding of their own.
    resized = [
        cv2.merge([resize(component, (shape[1], shape[0])) for component in cv2.split(plane)])
        for plane, shape in zip(planes, shapes, strict=True)
    ]
    return resized if len(resized) > 1 else resized[0]


def pillow(plane, size):
    """In float mode, where it equals PyTorch's antialias=True."""
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size, Image.BILINEAR))


@pytest.mark.parametrize(("source", "size"), SIZES, ids=str)
@pytest.mark.parametrize("format", ["GRAY8", "BGR", "ARGB", "NV12", "I420"])
def test_against_the_libraries(backend, format, source, size):
    frame = noise(format, *source)

    def check(properties, resize, tolerance=0):
        element = f"cudadownscale backend={backend} {properties}"
        expected = each_plane(frame, format, size, resize)
        assert_same(process([frame], format, element, size=size), [expected], tolerance)

    check("method=nearest", lambda p, s: cv2.resize(p, s, interpolation=cv2.INTER_NEAREST))
    check("antialias=false", cv2.resize)
    if size[0] >= source[0] and size[1] >= source[1]:
        check("", cv2.resize)
    else:
        check("", pillow, tolerance=0.6)


def test_luma_becomes_gray(backend):
    frame = noise("NV12", 50, 30)
    element = f"cudaupscale backend={backend}"
    full = process([frame], "NV12", element, "GRAY8", caps=",colorimetry=1:4:0:0")
    assert_same(full, [frame[0]])
    limited = process([frame], "NV12", element, "GRAY8", caps=",colorimetry=bt709")
    assert_same(limited, [np.clip((frame[0] - 16.0) * 255 / 219, 0, 255)], tolerance=0.51)
