"""pipelines/diagnose: its verdicts on made-up measurements, and on real pipelines of each kind."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import support

sys.path.insert(0, str(support.ROOT / "pipelines"))

from diagnosis.report import describe
from diagnosis.verdict import Chain, GpuLoad, Stage, judge

# A build that was copied from another machine cannot be brought up to date, only used.
COMMAND = (
    [str(support.ROOT / "pipelines/diagnose")]
    if (support.BUILD / "build.ninja").exists()
    else [sys.executable, "-m", "diagnosis"]
)
ENV = {"PYTHONPATH": str(support.ROOT / "pipelines"), "G_DEBUG": "fatal-criticals"}
SMALL = "videotestsrc pattern=black ! video/x-raw,format=NV12,width=160,height=120"


def chain(first=None, last=None, **options):
    stages = Stage("first", 100, depth=8), Stage("last", 100, depth=8)
    changed = replace(stages[0], **first or {}), replace(stages[1], **last or {})
    return Chain("source", changed, **options)


NVDEC = {"decoder": "nvh264dec0", "hardware_decoder": True}
IDLE, BLOCKED = {"input_wait": 0.9, "kernels": 0.05}, {"downstream_wait": 0.95}


@pytest.mark.parametrize(
    ("measured", "load", "limit", "advice"),
    [
        (chain(IDLE), None, "the source", "several sources"),
        (chain(IDLE, decoder="avdec_h264-0"), None, "the decoder", "nvh264dec"),
        (chain(IDLE, **NVDEC), GpuLoad(0.14, 0.2), "the decoder", "several streams"),
        (chain({"kernels": 0.5}, **NVDEC), GpuLoad(0.98, 0.7), "the decoder", "another GPU"),
        (chain(BLOCKED, {"kernels": 0.9}, **NVDEC), GpuLoad(0.1, 1), "the kernels", "smaller"),
        (chain(BLOCKED, {"kernels": 0.9, "on_gpu": False}), None, "the kernels", "backend=cuda"),
        (chain({"kernels": 0.6, "input_wait": 0.3, "depth": 1}), None, "the kernels", "on first"),
        (chain({"kernels": 0.6, "input_wait": 0.3}), None, "the source", "several sources"),
        (chain({"staging": 0.7, "input_wait": 0.25}), None, "host copies", "pageable"),
        (chain(BLOCKED, {"transfers": 0.9, "kernels": 0.2}), None, "host copies", "CUDA memory"),
        (chain(None, {"downstream_wait": 0.004}), None, "the kernels", "launching"),
        (chain(BLOCKED, BLOCKED), None, "the sink", "leaky"),
        (chain({**BLOCKED, "followed_by": ("x",)}, IDLE), None, "another element", "Remove"),
        (chain(IDLE, live=True, promised_fps=100), None, "nothing", "no need"),
        (chain(IDLE, live=True), None, "nothing", "no need"),
        (chain(IDLE, live=True, promised_fps=200), None, "the source", "camera"),
        (chain({"kernels": 1}, live=True, promised_fps=200), None, "the kernels", "smaller"),
        (chain(BLOCKED, BLOCKED, synchronized=True, promised_fps=100), None, "nothing", "sync="),
        (chain(BLOCKED, BLOCKED, synchronized=True, promised_fps=200), None, "the sink", "leaky"),
        (Chain("source", ()), None, "unknown", "cudamog2"),
        (Chain("source", (), **NVDEC), GpuLoad(1, 0), "the decoder", "another GPU"),
    ],
)
def test_verdict(measured, load, limit, advice):
    verdict = judge(measured, load)
    assert verdict.limit == limit
    assert advice in verdict.advice


def test_chains_with_one_limit_share_a_verdict():
    text = describe([chain(IDLE), chain(BLOCKED, BLOCKED), chain(IDLE)], GpuLoad(0.14, 0.5))
    assert text.count("Limit:") == 2
    assert "In 2 of 3 chains" in text
    assert "decoder engines 14%" in text


def diagnose(pipeline, seconds=1.5, **options):
    return support.run(*COMMAND, "--seconds", seconds, pipeline, env=ENV, **options)


def heavy(backend, width, height):
    return (
        f"{SMALL} ! cudaupscale backend={backend} width={width} height={height} ! cudamog2 "
        f"backend={backend} ! cudadownscale backend={backend} width=160 height=120 ! fakesink"
    )


@pytest.mark.alone
@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize(
    ("pipeline", "limit"),
    [
        (SMALL + " ! {mog2} ! identity sleep-time=50000 ! fakesink", "the sink"),
        (SMALL + " ! identity sleep-time=50000 ! {mog2} ! fakesink", "the source"),
        (SMALL + " ! {mog2} ! identity sleep-time=50000 ! {mog2} ! fakesink", "another element"),
        (SMALL + " ! ( {mog2} ) ! fakesink sync=true", "nothing"),
        (SMALL.replace("src", "src is-live=true") + " ! {mog2} ! fakesink", "nothing"),
    ],
    ids=["sink", "source", "between", "synchronized", "live"],
)
def test_waits_on_the_cpu(pipeline, limit, depth):
    mog2 = f"cudamog2 backend=cpu queue-depth={depth}"
    assert f"Limit: {limit}." in diagnose(pipeline.format(mog2=mog2)).stdout


@pytest.mark.alone
def test_heavy_kernels_on_the_cpu():
    output = diagnose(heavy("cpu", 1280, 720), 2).stdout
    assert "Limit: the kernels." in output
    assert "CPU back end" in output


@pytest.mark.alone
def test_each_chain_has_its_verdict():
    slow, mog2 = "identity sleep-time=50000", "cudamog2 backend=cpu queue-depth=2"
    output = diagnose(
        f"{SMALL} ! {slow} ! {mog2} ! fakesink {SMALL} ! {mog2} ! {slow} ! fakesink"
    ).stdout
    assert "Limit: the source." in output
    assert "Limit: the sink." in output


@pytest.mark.alone
@pytest.mark.parametrize(
    ("ending", "limit"),
    [
        ("identity sleep-time=50000 ! {sink}", "the source"),
        ("cudamog2 backend=cpu ! {sink} sequence-length=3 sync=true", "nothing"),
    ],
    ids=["source", "synchronized"],
)
def test_the_tensor_sink_is_emptied_and_sampled(ending, limit):
    sink = "cudatensorsink name=tensors backend=cpu"
    output = diagnose(f"{SMALL} ! {ending.format(sink=sink)}").stdout
    assert "\ntensors " in output
    assert f"Limit: {limit}." in output


@pytest.mark.alone
def test_the_parallel_decoder_counts_as_a_decoder():
    support.need_elements("h265parse", "avdec_h265")
    output = diagnose(
        f"filesrc location={support.ROOT}/tests/data/closed.h265 ! h265parse ! cudaparalleldec "
        "decoder=avdec_h265 ! identity sleep-time=50000 ! cudamog2 backend=cpu ! fakesink"
    ).stdout
    assert "Limit: the decoder." in output


def test_a_pipeline_without_the_plugin_runs_to_its_end():
    result = support.run(*COMMAND, "videotestsrc num-buffers=3 ! fakesink", env=ENV)
    assert "Limit: unknown." in result.stdout


@pytest.mark.parametrize(
    ("pipeline", "complaint"),
    [
        ("videotestsrc ! nonesuch", "nonesuch"),
        ("filesrc location=/nonexistent ! fakesink", "diagnose: "),
        ("videotestsrc ! identity error-after=3 ! fakesink", "diagnose: "),
    ],
)
def test_a_broken_pipeline_gets_no_verdict(pipeline, complaint):
    result = diagnose(pipeline, 30, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_ctrl_c_ends_with_a_verdict():
    with subprocess.Popen(
        [*COMMAND, "--seconds=100", f"{SMALL} ! cudamog2 backend=cpu ! fakesink"],
        env={**os.environ, **ENV},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any(line.startswith("Running") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=30)
    assert process.returncode == 0
    assert "Limit: " in output


def assert_gpu_limit(pipeline, limit):
    output = diagnose(pipeline, 1.2).stdout
    print(output)
    assert f"Limit: {limit}." in output


@pytest.mark.alone
def test_decoder_on_the_gpu(tmp_path):
    support.need_gpu()
    support.need_elements("x264enc", "h264parse", "nvh264dec")
    clip = tmp_path / "clip.h264"
    support.launch(
        "videotestsrc pattern=ball num-buffers=20 ! video/x-raw,format=I420,width=1920,height=1080"
        " ! x264enc speed-preset=ultrafast ! video/x-h264,stream-format=byte-stream ! "
        f"filesink location={clip}"
    )
    clip.write_bytes(clip.read_bytes() * 200)
    assert_gpu_limit(
        f"filesrc location={clip} ! h264parse ! nvh264dec ! "
        "cudadownscale backend=cuda width=320 height=180 ! fakesink",
        "the decoder",
    )


@pytest.mark.alone
def test_kernels_on_the_gpu():
    support.need_gpu()
    assert_gpu_limit(heavy("cuda", 7680, 4320), "the kernels")


@pytest.mark.alone
def test_host_copies_on_the_gpu():
    support.need_gpu()
    assert_gpu_limit(
        f"fakesrc sizetype=fixed sizemax={3840 * 2160 * 3} filltype=nothing format=time ! "
        "video/x-raw,format=BGR,width=3840,height=2160,framerate=30/1 ! "
        "cudadownscale backend=cuda width=320 height=180 antialias=false ! fakesink",
        "host copies",
    )


@pytest.mark.alone
def test_sink_on_the_gpu():
    support.need_gpu()
    pipeline = f"{SMALL} ! cudamog2 backend=cuda ! identity sleep-time=10000 ! fakesink"
    assert_gpu_limit(pipeline, "the sink")
