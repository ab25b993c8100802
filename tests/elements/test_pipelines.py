"""The elements among GStreamer's own."""

import hashlib
import re

import pytest

from support import (
    NO_GPU,
    assert_same,
    compute_sanitizer,
    launch,
    need_elements,
    need_gpu,
    output_of,
    run,
    standin_env,
    unpack,
)

ELEMENTS = ["cudaupscale", "cudamog2", "cudadownscale"]
SOURCE = "videotestsrc pattern=ball num-buffers=40 ! video/x-raw,format=NV12,width=322,height=242"


def chain(common=""):
    return (
        f"cudaupscale width=1001 height=603 {common} ! cudamog2 learning-rate=0.05 {common} ! "
        f"cudadownscale width=322 height=242 antialias=false {common}"
    )


def digest(pipeline, **options):
    output = output_of(pipeline, **options)
    assert len(set(output)) > 2
    return hashlib.sha256(output).hexdigest()


@pytest.fixture(scope="module")
def h264(tmp_path_factory):
    need_elements("x264enc")
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    source = SOURCE.replace("num-buffers=40", "num-buffers=200")
    launch(f"{source} ! x264enc bframes=2 ! h264parse ! mp4mux ! filesink location={path}")
    return f"filesrc location={path} ! qtdemux ! h264parse"


@pytest.mark.parametrize("name", ELEMENTS)
def test_inspect_without_a_gpu(name):
    text = run("gst-inspect-1.0", name, env=NO_GPU).stdout
    assert all(word in text for word in ("queue-depth", "backend", "cuda-device-id", "GRAY8"))


def test_auto_warns_once_and_runs_on_the_cpu():
    result = launch(f"{SOURCE} ! {chain()} ! fakesink", "-v", env=NO_GPU)
    text = result.stdout + result.stderr
    assert len(re.findall("WARNING.*Running on the CPU", text)) == 1
    assert text.count("active-backend = cpu") == 3


@pytest.mark.parametrize("name", ELEMENTS)
def test_cuda_without_a_gpu_is_a_clear_error(name):
    result = launch(f"{SOURCE} ! {name} backend=cuda ! fakesink", env=NO_GPU, check=False)
    assert result.returncode != 0
    assert re.search(f"ERROR.*{name}.*(NVIDIA driver).*backend=auto", result.stderr)


@pytest.mark.parametrize(
    "elements",
    [
        "cudamog2 output=background ! x264enc",
        "cudamog2 output=foreground ! jpegenc",
        "video/x-raw,format=NV12 ! cudaupscale ! cudamog2 output=foreground ! pngenc",
        "cudaupscale factor=2 ! videocrop left=10",
    ],
)
def test_upstream_learns_what_downstream_takes(elements):
    need_elements(*re.findall(r"\w+enc", elements))
    assert output_of(f"videotestsrc num-buffers=3 ! {elements}")


def test_a_source_without_a_filter_gets_a_format_that_stays_on_the_gpu():
    pipeline = f"videotestsrc num-buffers=1 ! {chain()} ! fakesink"
    text = launch(pipeline, "-v", env=standin_env()).stdout
    assert len(re.findall(r"GstPad:sink: caps = video/x-raw\(memory:CUDAMemory", text)) == 2


def test_a_plain_sink_behind_a_tee_gets_plain_frames():
    def masks(backend, env):
        ours = f"t. ! queue ! cudaupscale factor=2 backend={backend} ! fakesink"
        return digest(
            f"{SOURCE} ! cudamog2 backend={backend} ! tee name=t {ours} t. ! queue", env=env
        )

    assert masks("cuda", standin_env()) == masks("cpu", {})


def test_any_decoder_will_do(backend, h264):
    need_elements("avdec_h264")
    masks = digest(f"{h264} ! decodebin ! {chain(f'backend={backend}')}")
    assert masks == digest(f"{h264} ! avdec_h264 ! {chain('backend=cpu queue-depth=1')}")


def test_every_depth_and_decoder_mode_gives_the_same_bytes(h264):
    need_gpu()
    expected = digest(f"{h264} ! nvh264dec ! {chain('backend=cpu')}")
    for depth, surfaces in [(1, 1), (1, 0), (2, 0), (8, 1), (8, 0), (8, 9), (32, 1), (32, 0)]:
        decoder = f"nvh264dec num-output-surfaces={surfaces}"
        assert digest(f"{h264} ! {decoder} ! {chain(f'backend=cuda queue-depth={depth}')}") == (
            expected
        ), (depth, surfaces)


def test_frames_stay_in_the_decoders_context(h264):
    need_gpu()
    text = launch(f"{h264} ! nvh264dec ! {chain()} ! fakesink", "-v").stdout
    assert (
        len(re.findall(r"GstCuda.*GstPad:sink: caps = video/x-raw\(memory:CUDAMemory", text)) == 3
    )
    assert text.count("Got context from element") == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("cudaupload", "cudadownload"),
        ("cudaupload ! queue ! tee", "tee ! queue ! cudadownload"),
        ("cudaupload ! cudadownload", "cudaupload ! cudadownload"),
    ],
)
def test_stock_copies_change_nothing(before, after):
    need_gpu()
    nv12 = "video/x-raw,format=NV12"
    got = output_of(f"{SOURCE} ! {before} ! {chain()} ! {after} ! videoconvert ! {nv12}")
    expected = output_of(f"{SOURCE} ! {chain('backend=cpu')} ! {nv12}")
    assert_same(unpack(got, "NV12", 322, 242), unpack(expected, "NV12", 322, 242))


@pytest.mark.parametrize("stock", ["cudaconvert", "cudacompositor"])
def test_stock_kernels_before_and_after(stock):
    need_gpu()
    need_elements(stock)
    rgba = "'video/x-raw(memory:CUDAMemory),format=RGBA'"
    before = f"{SOURCE} ! cudaupload ! {stock} ! {rgba}"
    got = output_of(f"{before} ! {chain()} ! {stock} ! {rgba} ! cudadownload ! video/x-raw")
    expected = output_of(f"{before} ! cudadownload ! {chain('backend=cpu')}")
    green = [frame[..., 1] for frame in unpack(got, "RGBA", 322, 242)]
    assert_same(green, unpack(expected, "GRAY8", 322, 242), tolerance=1)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck"])
def test_the_chain_under_compute_sanitizer(tool):
    need_gpu()
    source = "videotestsrc pattern=ball num-buffers=12 ! video/x-raw,format=I420,width=99,height=67"
    pipeline = f"{source} ! {chain('backend=cuda')} ! cudaupscale width=51 ! fakesink"
    result = run(*compute_sanitizer(tool), "gst-launch-1.0", *pipeline.split())
    assert re.search(r"SUMMARY: 0 (errors|hazards)", result.stdout)
