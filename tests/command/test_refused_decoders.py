"""The command's decoders on a GPU that can refuse them. The stand-in's own pictures are grey."""

from collections import Counter
from pathlib import Path

import pytest

from scanning import named, scan, visits
from support import BUILD, COMMAND, WHEEL, need_elements, run, standin_env, yard
from support.yard import X264
from watching import PATIENCE, WHOLE_RUN, watch, watching

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NOTE = "The GPU refuses to decode its video, so the CPU does."
ADVICE = "free some GPU memory"
STOCK, PARALLEL = "cudaparalleldec:0", "cudaparalleldec:MAX"
YARD_PIXELS = 192 * 144


@pytest.fixture(scope="module")
def gpu_with(tmp_path_factory):
    """Gives the variables for a GPU that has room for decoders of so many pixels in all."""
    need_elements("avdec_h264")
    cache = tmp_path_factory.mktemp("cache")
    libraries = f"{BUILD}/tests/support/standin/nvdec:{standin_env()['LD_LIBRARY_PATH']}"
    env = {"LD_LIBRARY_PATH": libraries, "XDG_CACHE_HOME": str(cache)}
    env["GST_REGISTRY"] = str(cache / "registry")
    if not WHEEL and run("gst-inspect-1.0", "nvcodec", env=env, check=False).returncode:
        pytest.skip("needs nvcodec")
    return lambda pixels, ranks=STOCK: (
        env
        | {
            "CUDAMOTION_TEST_NVDEC_PIXELS": str(pixels),
            "GST_PLUGIN_FEATURE_RANK": ranks,
        }
    )


@pytest.mark.parametrize("options", [[], ["--idle=key-frames", "--clips=found"]])
def test_cameras_beyond_the_limit_are_decoded_in_software(gpu_with, camera, options):
    address = camera().address
    with watching(*options, *[address] * 5, env=gpu_with(2 * 320 * 240)) as session:
        session.until_event("motion-start", 3)
        session.until_event("camera-start", 5)
        session.stop()
    starts = named(session.events, "camera-start")
    assert Counter((start["memory"], start["backend"]) for start in starts) == {
        ("cuda", "cuda"): 2,
        ("system", "cuda"): 3,
    }
    assert session.messages.count(NOTE) == 3 and not named(session.events, "camera-lost")


@pytest.mark.parametrize("output", ["yard.mkv", "yard.ts", "yard.h264"])
def test_no_frame_of_standard_input_is_lost(gpu_with, output):
    clip = yard.make(f"{X264} {output}")
    with clip.open("rb") as given:
        refused = watch(f"--ignore-zones={yard.IGNORED}", "-", stdin=given, env=gpu_with(0))
    expected = watch(f"--ignore-zones={yard.IGNORED}", "--backend=cpu", clip).events
    assert [event["event"] for event in refused.events] == WHOLE_RUN
    assert visits(refused.events) == visits(expected)
    assert refused.events[-1]["frames"] == refused.events[-1]["decoded"] == 250
    assert refused.stderr.count(NOTE) == 1


@pytest.fixture
def growing():
    """A folder whose second file needs four times the room of its first."""
    Path("yard").mkdir()
    yard.make(f"{X264} yard/1.mp4", visits=())
    yard.make(f"{X264} yard/2.mp4", size=(384, 288))
    return "yard"


@pytest.mark.parametrize("mode", [[], ["--quick"]])
def test_a_later_file_that_does_not_fit(gpu_with, growing, mode):
    result = scan(*mode, growing, env=gpu_with(2 * YARD_PIXELS))
    assert result.events[0]["decoder"] == "nvh264dec" and result.stderr.count(NOTE) == 1
    assert visits(result.events)[-1] == pytest.approx((14, 16), abs=0.1)
    assert mode or result.events[-1]["decoded"] == 500


def test_what_the_parallel_decoder_loses_is_a_bad_file(gpu_with, growing):
    yard.make(f"{X264} yard/3.mp4")
    events = scan(growing, status=1, env=gpu_with(2 * YARD_PIXELS, PARALLEL)).events
    (error,) = named(events, "file-error")
    assert error["file"] == "yard/2.mp4" and ADVICE in error["message"]
    assert events[-1]["decoded"] == 500


@pytest.mark.parametrize(("before", "refused"), [(10, 250), (250, 10)])
def test_a_loss_shows_beside_a_short_piece(gpu_with, before, refused):
    Path("yard").mkdir()
    yard.make(f"{X264} -g 250 -frames:v {before} yard/1.mp4", visits=())
    yard.make(f"{X264} -g 250 -frames:v {refused} yard/2.mp4", size=(384, 288))
    yard.make(f"{X264} yard/3.mp4")
    events = scan("yard", status=1, env=gpu_with(2 * YARD_PIXELS, PARALLEL)).events
    assert [error["file"] for error in named(events, "file-error")] == ["yard/2.mp4"]
    assert events[-1]["decoded"] == before + 250


@pytest.mark.parametrize("after", [0, 250])
def test_a_lone_refused_frame_is_not_lost(gpu_with, after):
    Path("yard").mkdir()
    yard.make(f"{X264} -frames:v 1 yard/1.mp4", 1, size=(384, 288))
    if after:
        yard.make(f"{X264} yard/2.mp4")
    result = scan("yard", env=gpu_with(2 * YARD_PIXELS))
    assert result.events[-1]["decoded"] == 1 + after and result.stderr.count(NOTE) == 1


@pytest.mark.parametrize("command", [watch, scan])
def test_a_parallel_decoder_that_cannot_start_names_the_gpu(gpu_with, command):
    clip = yard.make(f"{X264} yard.mp4")
    (error,) = command(clip, status=1, env=gpu_with(0, PARALLEL)).events
    assert error["event"] == "camera-error" and ADVICE in error["message"]


@pytest.mark.parametrize("ranks", [STOCK, PARALLEL])
def test_mask_names_the_gpu_and_a_way_out(gpu_with, ranks):
    clip = yard.make(f"{X264} yard.mp4", 1, ())
    command, env = [COMMAND, "mask", clip, "--size=192x144", "-o", "masks.mp4"], gpu_with(0, ranks)
    result = run(*command, env=env, check=False)
    assert result.returncode == 1 and f"{ADVICE} or give --backend=cpu" in result.stderr
    assert not Path("masks.mp4").exists()
    run(*command, "--backend=cpu", env=env)
    assert len(yard.frame_times("masks.mp4")) == 25


@pytest.mark.parametrize(("ranks", "last"), [(STOCK, "camera-end"), (PARALLEL, "camera-error")])
def test_a_refusal_while_the_pipeline_starts_hangs_nothing(gpu_with, ranks, last):
    clip = yard.make(f"{X264} yard.mkv", 1, ())
    events = watch(*[clip] * 60, status=None, timeout=PATIENCE, env=gpu_with(0, ranks)).events
    assert len(named(events, last)) == 60


def test_a_damaged_key_frame_is_no_refusal(gpu_with):
    clip = yard.make(f"{X264} yard.mp4")
    data = clip.read_bytes()
    # The first key frame's slice then names a picture parameter set that does not exist.
    clip.write_bytes(data.replace(b"\x65\x88\x84", b"\x65\x88\x24", 1))
    result = scan(clip, env=gpu_with(YARD_PIXELS))
    assert result.events[0]["decoder"] == "nvh264dec" and NOTE not in result.stderr
    assert result.events[-1]["decoded"] == 249


def test_a_gpu_with_room_keeps_the_video(gpu_with):
    result = scan(yard.make(f"{X264} yard.mp4"), env=gpu_with(YARD_PIXELS))
    assert result.events[0]["decoder"] == "nvh264dec" and NOTE not in result.stderr
    assert result.events[-1]["decoded"] == 250


@pytest.mark.parametrize(
    ("arguments", "further"),
    [(["yard"], 1), (["--quick", "yard"], 2), (["--quick", "yard", "yard.mp4"], 1)],
)
def test_only_a_lone_quick_scan_takes_more_decoders_than_engines(gpu_with, arguments, further):
    """The stand-in has two engines. With key frames so close there is no scout to count."""
    clip = yard.make(f"{X264} -g 4 yard.mp4")
    Path("yard").mkdir()
    for number in range(24):
        Path(f"yard/{number}.mp4").symlink_to(clip.resolve())
    env = gpu_with(100 * YARD_PIXELS, PARALLEL) | {"GST_DEBUG": "cudamotion:5"}
    assert scan(*arguments, env=env).stderr.count("the decoder is ready") == further
