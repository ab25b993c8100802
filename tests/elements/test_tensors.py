"""The values in cudatensorsink's tensors, against NumPy."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from support import (
    BUILD,
    need_elements,
    need_gpu,
    noise,
    process,
    run,
    scene,
    source_of,
    standin_env,
)

WIDTH, HEIGHT = 37, 22
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def tensors_of(pipeline, env=None):
    with tempfile.TemporaryDirectory() as folder:
        listing = run(BUILD / "tests/dump-tensors", folder, f"{pipeline} name=sink", env=env).stdout
        return [
            np.fromfile(Path(folder, name), dtype).reshape([int(side) for side in shape])
            for name, dtype, *shape in map(str.split, listing.splitlines())
        ]


def tensors_from(frames, format, elements, env=None):
    with source_of(frames, format) as source:
        return tensors_of(f"{source} ! {elements}", env)


def tensor_from(frames, format, settings):
    (tensor,) = tensors_from(
        frames, format, f"cudatensorsink backend=cpu sequence-length=0 {settings}"
    )
    return tensor


def noisy(format, count=3):
    return [noise(format, WIDTH, HEIGHT, seed) for seed in range(count)]


def normalised(levels, dtype, mean, std):
    unit = levels.astype(np.float32) / np.float32(np.iinfo(levels.dtype).max)
    return ((unit - np.float32(mean)) / np.float32(std)).astype(dtype)


def spelled(numbers):
    return f"<{','.join(map(repr, numbers))}>"


def assert_same_bits(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("format", ["RGB", "NV12"])
def test_values(format, layout, order, dtype):
    frames = noisy(format)
    expected = np.stack(process(frames, format, "cudadownscale backend=cpu", order.upper()))
    settings = f"layout={layout} channel-order={order} dtype={dtype}"
    if dtype != "uint8":
        settings += f" mean={spelled(MEAN)} std={spelled(STD)}"
        expected = normalised(expected, dtype, MEAN, STD)
    if layout == "nchw":
        expected = expected.transpose(0, 3, 1, 2)
    assert_same_bits(tensor_from(frames, format, settings), expected)


@pytest.mark.parametrize(
    "format", ["I420", "Y42B", "Y444", "P010_10LE", "GBR", "BGRP", "GBR_16LE", "BGRx", "ARGB"]
)
def test_formats_convert_as_in_the_scaler(format):
    frames = noisy(format)
    expected = np.stack(process(frames, format, "cudadownscale backend=cpu", "RGB"))
    assert_same_bits(tensor_from(frames, format, "layout=nhwc"), expected)


@pytest.mark.parametrize(
    ("mean", "std"),
    [
        (0.0, 1.0),
        (0.5, -0.5),
        (0.5, 3000.0),  # float16's subnormal numbers
        (0.5, 1e9),  # zeros of both signs
        (0.0, 1 / 65519),  # just below infinity
        (-(2.0**-11), 1.0),  # white is a tie that goes down
        (-3 * 2.0**-11, 1.0),  # and one that goes up
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("format", "level_type", "side"), [("GRAY8", np.uint8, 16), ("GRAY16_LE", np.uint16, 256)]
)
def test_rounding(format, level_type, side, dtype, mean, std):
    levels = np.arange(side * side).astype(level_type).reshape(side, side)
    got = tensor_from([levels], format, f"dtype={dtype} mean=<{mean!r}> std=<{std!r}>")
    assert_same_bits(got, normalised(levels, dtype, mean, std)[None, None])


TURNS = {
    "90r": lambda frame: np.rot90(frame, -1),
    "180": lambda frame: np.rot90(frame, 2),
    "90l": np.rot90,
    "horiz": np.fliplr,
    "vert": np.flipud,
    "ul-lr": lambda frame: frame.swapaxes(0, 1),
    "ur-ll": lambda frame: frame[::-1, ::-1].swapaxes(0, 1),
}


@pytest.mark.parametrize("direction", TURNS)
@pytest.mark.parametrize("format", ["RGB", "NV12"])
def test_directions(format, direction):
    frames = noisy(format)
    upright = tensor_from(frames, format, "layout=nhwc")
    got = tensor_from(frames, format, f"layout=nhwc video-direction={direction}")
    assert_same_bits(got, np.stack([TURNS[direction](frame) for frame in upright]))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("format", "layout", "order", "direction"),
    [
        ("P010_10LE", "nchw", "rgb", "identity"),
        ("I420_12LE", "nhwc", "bgr", "90r"),
        ("GBR_10LE", "nhwc", "rgb", "identity"),
        ("GBR_16LE", "nchw", "bgr", "horiz"),
        ("GBR_16LE", "nhwc", "rgb", "ur-ll"),
        ("RGBA64_LE", "nchw", "rgb", "vert"),
    ],
)
def test_deep_video_gives_floats_of_16_bit_levels(format, layout, order, direction, dtype):
    frames = noisy(format)
    turn = TURNS.get(direction, np.asarray)
    planes = process(frames, format, "cudadownscale backend=cpu", "GBR_16LE")
    levels = np.stack(
        [turn(np.dstack([r, g, b] if order == "rgb" else [b, g, r])) for g, b, r in planes]
    )
    expected = normalised(levels, dtype, MEAN, STD)
    if layout == "nchw":
        expected = expected.transpose(0, 3, 1, 2)
    settings = (
        f"layout={layout} channel-order={order} video-direction={direction} dtype={dtype} "
        f"mean={spelled(MEAN)} std={spelled(STD)}"
    )
    assert_same_bits(tensor_from(frames, format, settings), expected)


@pytest.mark.parametrize("backend", ["cpu", "standin", "cuda"])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("format", "depth", "shift"), [("I420_10LE", 10, 0), ("P010_10LE", 10, 6), ("I420_12LE", 12, 0)]
)
def test_floats_keep_every_grey(format, depth, shift, full_range, backend):
    if backend == "cuda":
        need_gpu()
    black, white = (0, 2**depth - 1) if full_range else (16 << depth - 8, 235 << depth - 8)
    greys = np.arange(2**depth, dtype=np.uint16).reshape(-1, 32)
    chroma = [
        np.full_like(plane, 1 << depth - 1 + shift) for plane in noise(format, 32, len(greys))[1:]
    ]
    colorimetry = "1:3:5:1" if full_range else "bt709"
    option = "backend=cpu" if backend == "cpu" else "backend=cuda"
    with source_of([[greys << shift, *chroma]], format) as source:
        (tensor,) = tensors_of(
            f"{source},colorimetry={colorimetry} ! cudatensorsink {option} dtype=float32",
            standin_env() if backend == "standin" else None,
        )
    exact = np.clip((np.arange(2**depth) - black) / (white - black), 0, 1)
    for channel in tensor.reshape(3, -1):
        assert (channel[black], channel[white]) == (0, 1)
        assert len(np.unique(channel)) == white - black + 1
        assert np.abs(channel - exact).max() < 0.53 / 65535


@pytest.mark.parametrize("backend", ["cpu", "standin", "cuda"])
def test_masks_have_one_channel(backend):
    env = standin_env() if backend == "standin" else None
    if backend == "cuda":
        need_gpu()
    option = "backend=cpu" if backend == "cpu" else "backend=cuda"
    frames = scene()[:12]
    expected = np.stack(process(frames, "BGR", "cudamog2 backend=cpu", "GRAY8"))[:, None]
    got = tensors_from(
        frames, "BGR", f"cudamog2 {option} ! cudatensorsink {option} sequence-length=5", env
    )
    assert [len(tensor) for tensor in got] == [5, 5, 2]
    assert_same_bits(np.concatenate(got), expected)


def test_behind_the_hardware_decoder():
    need_gpu()
    need_elements("nvh264dec", "x264enc", "h264parse")
    decoded = (
        "videotestsrc num-buffers=30 horizontal-speed=3 ! "
        "video/x-raw,format=I420,width=320,height=240 ! x264enc threads=1 ! h264parse ! nvh264dec"
    )
    sink = "cudatensorsink sequence-length=25 dtype=float16"
    got = tensors_of(f"{decoded} ! video/x-raw(memory:CUDAMemory) ! {sink} backend=cuda")
    expected = tensors_of(f"{decoded} ! {sink} backend=cpu")
    assert [tensor.shape for tensor in got] == [(25, 3, 240, 320), (5, 3, 240, 320)]
    assert_same_bits(np.concatenate(got), np.concatenate(expected))
