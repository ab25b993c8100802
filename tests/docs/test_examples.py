"""The C programs of pipelines/examples."""

import re
from pathlib import Path

import numpy as np
import pytest

from support import (
    BUILD,
    NO_GPU,
    built_with_cuda,
    launch,
    need_elements,
    need_gpu,
    output_of,
    pack,
    run,
    standin_env,
)

WIDTH, HEIGHT, FRAMES, RATE = 320, 240, 40, 10
SIDE, TOP, STEP, FIRST, LAST = 32, 100, 8, 12, 22


def example(name, *arguments, env=None, **options):
    env = {"G_DEBUG": "fatal-criticals", **(env or {})}
    return run(BUILD / "pipelines/examples" / name, *arguments, env=env, timeout=120, **options)


def left_edge(frame):
    return 16 + STEP * (frame - FIRST)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A square crosses the left half in the frames FIRST to LAST."""
    need_elements("x264enc")
    folder = tmp_path_factory.mktemp("examples")
    frames = np.full((FRAMES, HEIGHT, WIDTH), 60, np.uint8)
    for i in range(FIRST, LAST + 1):
        frames[i, TOP : TOP + SIDE, left_edge(i) : left_edge(i) + SIDE] = 220
    (folder / "raw").write_bytes(pack(frames, "GRAY8"))
    launch(
        f"filesrc location={folder}/raw ! rawvideoparse format=gray8 width={WIDTH} height={HEIGHT} "
        f"framerate={RATE}/1 ! videoconvert ! video/x-raw,format=I420 ! "
        f"x264enc pass=quant quantizer=10 ! mp4mux ! filesink location={folder}/clip.mp4"
    )
    return folder / "clip.mp4"


def moving_pixels(clip, elements):
    """In each mask that gst-launch-1.0 gets from the CPU back end."""
    elements = " ! ".join(f"{element} backend=cpu" for element in elements)
    masks = output_of(
        f"filesrc location={clip} ! decodebin ! {elements} ! video/x-raw,format=GRAY8"
    )
    counts = (np.frombuffer(masks, np.uint8).reshape(FRAMES, -1) == 255).sum(axis=1)
    assert counts[FIRST] >= SIDE * SIDE
    return counts


def test_read_masks(clip):
    chain = [
        "cudaupscale width=2560 height=1440",
        "cudamog2 learning-rate=0.05",
        "cudadownscale width=768 height=576 method=nearest",
    ]
    expected = [f"{i / RATE:.3f} {count}" for i, count in enumerate(moving_pixels(clip, chain))]
    assert example("read-masks", clip).stdout.splitlines() == expected


def test_motion_messages(clip):
    start, zone, box, stop = example("motion-messages", clip).stdout.splitlines()
    assert start == "1.40 s: motion starts"
    assert zone == "  zone left"
    got = re.fullmatch(r"  box at (\d+),(\d+) of (\d+)x(\d+)", box).groups()
    assert list(map(int, got)) == pytest.approx([left_edge(14), TOP, SIDE, SIDE], abs=2)
    assert stop == "3.20 s: motion stops after 1.80 s"


@pytest.mark.parametrize("driver", ["gpu", "standin"])
def test_own_context(clip, driver):
    """The stand-in runs the kernel's twin as late as it may, so a mask reused early is noticed."""
    if driver == "gpu":
        need_gpu()
    else:
        need_elements("avdec_h264")
    result = example("own-context", clip, env=standin_env() if driver == "standin" else {})
    total = moving_pixels(clip, ["cudamog2 learning-rate=0.05"]).sum()
    assert result.stdout == f"{FRAMES} masks, {total} moving pixels\n"
    assert "misuse" not in result.stderr


def test_own_context_without_a_gpu(clip):
    if not built_with_cuda():
        pytest.skip("built without CUDA")
    result = example("own-context", clip, env=NO_GPU, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "needs an NVIDIA GPU" in result.stderr


@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize("contents", [None, "", "Some notes.\n" * 50], ids=["no", "empty", "text"])
@pytest.mark.parametrize("name", ["read-masks", "motion-messages", "own-context"])
def test_a_bad_file_is_named(name, contents):
    if contents is not None:
        Path("a ! b").write_text(contents)
    result = example(name, "a ! b", env=standin_env() if name == "own-context" else {}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search("^a ! b: .", result.stderr, re.MULTILINE)
