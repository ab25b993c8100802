"""cudaparalleldec: each case of check-parallel on each kind of decoder, and its use in programs."""

import json

import pytest

from support import (
    BUILD,
    NO_GPU,
    ROOT,
    launch,
    need_elements,
    need_gpu,
    output_of,
    run,
    standin_env,
)
from support.programs import assert_passed, cases, run_together, selected_cases

PROGRAM = BUILD / "tests/check-parallel"
DATA = {"CUDAMOTION_TEST_DATA": str(ROOT / "tests/data")}
CASES = cases("check-parallel")
# Making and destroying an NVDEC decoder takes 0.2 s, so a GPU runs the cases that depend on it.
ON_A_GPU = [
    *(f"/h264/{name}" for name in ("b-frames", "system-memory", "no-timestamps", "sets-sent-once")),
    *(f"/h264/{name}" for name in ("size-changes-avc", "late-start", "damaged-slices")),
    *(f"/h265/{name}" for name in ("hvc1", "size-changes-and-cra", "broken-links")),
    *(f"/flow/{name}" for name in ("seek", "many-seeks", "live")),
    *(f"/cuda/{name}" for name in ("our-elements", "stock-reader", "downstream-leaves")),
    "/h264/start-at-an-open-group",
    "/memory/none",
    "/choice/long-stream",
]
# These use no decoder.
ALIKE = ("/scanner/", "/needs/")
TOOLS = ["x264enc", "h264parse", "h265parse", "mp4mux", "qtdemux", "multifilesrc"]


def check(case, env):
    assert_passed(case, run(PROGRAM, "-p", case, env={**DATA, **env}).stdout)


@pytest.mark.parametrize("case", CASES)
def test_on_software_decoders(case):
    need_elements(*TOOLS, "avdec_h264", "avdec_h265")
    check(case, NO_GPU)


@pytest.mark.parametrize("case", [case for case in CASES if not case.startswith(ALIKE)])
def test_in_cuda_memory_on_the_standin_driver(case):
    need_elements(*TOOLS)
    check(case, {**standin_env(), "CUDAMOTION_TEST_DECODERS": "fake"})


@pytest.fixture(scope="module")
def nvidia_outputs(request):
    need_gpu()
    need_elements(*TOOLS, "nvh264dec", "nvh265dec")
    env = {**DATA, "CUDAMOTION_TEST_DECODERS": "nvidia"}
    return run_together(selected_cases(request), env, PROGRAM)


@pytest.mark.alone
@pytest.mark.parametrize("case", ON_A_GPU)
def test_on_nvidia_decoders(case, nvidia_outputs):
    assert_passed(case, nvidia_outputs[case])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    need_elements(*TOOLS)
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    launch(
        "videotestsrc num-buffers=200 pattern=ball ! video/x-raw,format=I420,width=320,height=240"
        f" ! x264enc key-int-max=30 speed-preset=veryfast ! mp4mux ! filesink location={path}"
    )
    return path


def test_a_stock_cuda_element_gets_the_same_frames(clip):
    need_gpu()
    need_elements("nvh264dec")
    source = f"filesrc location={clip} ! qtdemux ! h264parse"
    tail = "video/x-raw(memory:CUDAMemory) ! cudadownload ! video/x-raw,format=NV12"
    ours = output_of(f"{source} ! cudaparalleldec n-decoders=4 max-memory=8000000 ! {tail}")
    assert len(ours) == 200 * 320 * 240 * 3 // 2
    assert ours == output_of(f"{source} ! nvh264dec ! {tail}")


def test_watch_finds_the_same_events_with_it(clip):
    def events(rank):
        env = {"GST_PLUGIN_FEATURE_RANK": f"cudaparalleldec:{rank}"}
        command = BUILD / "pipelines/command/cudamotion"
        lines = run(command, "watch", clip, env=env).stdout.splitlines()
        return [{**json.loads(line), "time": None} for line in lines]

    (start, *ours), (stock_start, *stock) = events("MAX"), events("NONE")
    assert start["decoder"] == "cudaparalleldec" != stock_start["decoder"]
    assert len(ours) > 1
    assert ours == stock
