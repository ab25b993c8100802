"""cudamotion watch: clips, snapshots, a lower rate, the time of capture, and overload."""

import contextlib
import functools
import os
import resource
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import BUILD, ROOT, ffmpeg, need_decoder_for, need_elements, yard
from support.yard import X264
from watching import WHOLE_RUN, names, started, watch, watching

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

QUIET = f"--ignore-zones={yard.IGNORED}"


def only(events, name):
    (event,) = (event for event in events if event["event"] == name)
    return event


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def tracks(path):
    return [stream["codec_name"] for stream in yard.probe(path, "stream=codec_name")["streams"]]


@pytest.mark.parametrize("name", ["yard.mp4", "yard.ts"])
def test_a_file_gives_a_clip_with_sound_and_the_same_events(name, backend):
    need_elements("avdec_h264")
    source = yard.make(f"{X264} -bf 2 {name}", sound="aac")
    plain = watch(QUIET, f"--backend={backend}", source).events
    result = watch(QUIET, f"--backend={backend}", "--clips=out", "--after=1", source, "before=1.5")
    assert result.stderr == ""
    assert sorted(names(result.events, source)) == sorted([*WHOLE_RUN, "clip-saved"])
    assert result.events[-1]["event"] == "camera-end"
    for kind in ("camera-start", "motion-start", "motion-stop"):
        assert only(result.events, kind) | {"time": 0} == only(plain, kind) | {"time": 0}
    saved = only(result.events, "clip-saved")
    assert saved["clip"] == "out/yard-00h00m04s-1.mp4" and saved["id"] == 1
    assert yard.numbers(saved["clip"])[:126] == list(range(50, 176))
    assert yard.beep_time(saved["clip"]) - yard.frame_times(saved["clip"])[75] == pytest.approx(
        0, abs=0.02
    )


@pytest.mark.parametrize("matrix", ["bt709", "bt470bg"])
def test_a_snapshot_is_the_peak_frame_in_its_own_colours(matrix, backend):
    tint = "-vf lutyuv=u=100:v=170"
    source = yard.make(f"{X264} {tint} -colorspace {matrix} yard.mp4", size=(194, 146))
    stop = only(
        watch(QUIET, f"--backend={backend}", "--snapshots=out", source, "name=a/b: c").events,
        "motion-stop",
    )
    assert stop["snapshot"] == "out/a_b_c-00h00m04s-1.jpg" and "peak-frame" not in stop
    expected = ffmpeg.shown(source, (194, 146))[round(stop["peak-time"] * 25)].transpose(1, 2, 0)
    picture = cv2.imread(stop["snapshot"])[..., ::-1]
    assert np.abs(picture.astype(int) - expected).mean() < 2.5
    assert np.abs(picture.astype(int) - expected).mean(2).max() < 60


def test_video_that_cannot_be_recorded_is_still_watched():
    need_elements("avdec_ffv1")
    need_decoder_for("ffv1")
    source = yard.make("-c:v ffv1 yard.mkv")
    result = watch(QUIET, "--clips=out", "--fps=5", "--frame-messages", source)
    assert "no clips" in result.stderr
    assert names(result.events, source).count("motion-frame") == 50
    only(result.events, "motion-stop")


def test_a_lower_rate_thins_the_analysis_and_not_the_clip(backend):
    source = yard.make(f"{X264} -bf 0 yard.mp4")
    events = watch(
        QUIET, f"--backend={backend}", "--fps=5", "--frame-messages", "--clips=out", source
    ).events
    times = [event["stream-time"] for event in events if event["event"] == "motion-frame"]
    assert times == pytest.approx(np.arange(50) / 5)
    assert yard.numbers(only(events, "clip-saved")["clip"])[:195] == list(range(25, 220))


@pytest.mark.parametrize("bframes", [0, 3])
def test_a_bare_stream_keeps_its_times_at_a_lower_rate(bframes):
    source = yard.make(f"{X264} -bf {bframes} yard.h264", 14, ((9, 12),))
    stop = only(watch(QUIET, "--fps=5", source).events, "motion-stop")
    assert (stop["first-motion"], stop["last-motion"]) == pytest.approx((9, 12), abs=0.4)


def test_a_recording_is_timed_by_its_date():
    dated = yard.make(f"{X264} -metadata creation_time=2026-03-01T18:04:05Z dated.mp4")
    start = only(watch(QUIET, dated).events, "motion-start")
    assert seconds(start["captured"]) - seconds("2026-03-01T18:04:05Z") == pytest.approx(
        start["stream-time"], abs=0.001
    )
    assert (
        only(watch(QUIET, yard.make(f"{X264} bare.mp4")).events, "motion-start")["captured"] is None
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--before=2"], "--clips"),
        (["--clips=out", "--after=-1"], "after has to be a number"),
        (["--fps=5,5"], "fps has to be a number"),
        (["--clips=taken"], "cannot make the folder taken"),
        (["--snapshots=taken/in"], "cannot make the folder taken/in"),
    ],
)
def test_mistakes(arguments, words):
    Path("taken").touch()
    assert words in watch(*arguments, "taken", status=2).stderr


@pytest.mark.parametrize(
    ("path", "expected"),
    [("with-sound", ["h264", "pcm_mulaw"]), ("live", ["h264"])],
)
def test_a_camera_gives_a_clip_when_the_program_is_stopped(camera, path, expected):
    """The second offers sound, and refuses to send it."""
    address = camera().address.replace("live", path)
    with watching("--clips=out", "--snapshots=out", address, "name=door") as run:
        run.until_event("motion-start")
        run.stop()
    assert ("no sound" in run.messages) == (path == "live")
    assert "camera-lost" not in names(run.events, "door")
    saved, start = only(run.events, "clip-saved"), only(run.events, "motion-start")
    assert tracks(saved["clip"]) == expected
    assert len(yard.frame_times(saved["clip"])) >= 30
    assert cv2.imread(only(run.events, "motion-stop")["snapshot"]).shape == (240, 320, 3)
    began = float(Path("plays").read_text().split()[-1])
    assert began + 1 < seconds(start["captured"]) <= seconds(start["time"])
    assert Path(saved["clip"]).name.startswith(f"door-{start['captured'][:4]}")


def test_a_low_soft_limit_of_descriptors_is_raised():
    source = yard.make(f"{X264} yard.mp4", 3, ((1, 2),))
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (24, most))
    events = watch(QUIET, "--backend=cpu", "--clips=out", *[source] * 12, preexec_fn=limit).events
    assert sum(event["event"] == "clip-saved" for event in events) == 12


def with_a_disk():
    """tests/command/mock_disk.c says how it is made to hang or to fail."""
    return {"LD_PRELOAD": str(BUILD / "tests/command/libmock-disk.so")}


@pytest.mark.parametrize(("trouble", "words"), [("full", "No space left"), ("stall", "too slow")])
def test_a_bad_disk_costs_no_detection_and_recording_resumes(camera, trouble, words):
    Path(trouble).touch()
    options = ["--clips=slow", "--snapshots=slow", "--before=0", "--after=0", "--hold-time=0.3"]
    with watching(*options, camera().address, env=with_a_disk()) as run:
        run.until_event("motion-stop")
        assert only(run.events, "motion-stop")["snapshot"] is None
        Path(trouble).unlink()
        run.until_event("motion-stop", 2)
        run.stop()
    assert words in run.messages
    stop = [event for event in run.events if event["event"] == "motion-stop"][1]
    clips = {event["id"]: event["clip"] for event in run.events if event["event"] == "clip-saved"}
    assert Path(stop["snapshot"]).exists() and len(yard.frame_times(clips[2])) > 25
    assert all(path.stat().st_size > 0 for path in Path("slow").iterdir())


@pytest.mark.alone
def test_a_disk_that_hangs_does_not_hold_up_the_end(camera):
    Path("stall").touch()
    with watching("--clips=slow", camera().address, env=with_a_disk()) as run:
        run.until_event("motion-start")
        start = time.monotonic()
        run.stop()
    assert time.monotonic() - start < 3 and "too slow" in run.messages


@contextlib.contextmanager
def overloading(run, cameras):
    """Confines it to one core, and shares that with busy loops for as long as it keeps up."""
    core = {min(os.sched_getaffinity(0))}
    busy_loop = "while ((SECONDS < 300)); do :; done"
    for thread in Path(f"/proc/{run.process.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)
    run.until_event("camera-start", cameras)
    with contextlib.ExitStack() as rivals:
        for _ in range(4):
            if run.has_within(10, cameras, event="camera-overloaded"):
                break
            rival = rivals.enter_context(started("bash", "-c", busy_loop))
            os.sched_setaffinity(rival.pid, core)
        run.until_event("camera-overloaded", cameras)
        yield


@pytest.mark.alone
def test_overloaded_cameras_stay_on_time_and_record_all():
    need_elements("rtspsrc", "avdec_h264")
    encoding = f"{X264} -bf 0 -preset ultrafast -vf scale=1280:720,noise=alls=3:allf=t yard.h264"
    film = yard.make(encoding, 4, ((1, 4),))
    with started(sys.executable, ROOT / "tests/support/rtsp_server.py", 0, film) as server:
        port = int(server.stdout.readline())
        addresses = [f"rtsp://127.0.0.1:{port}/{number}" for number in range(4)]
        heavy = ["--backend=cpu", "--analysis-width=1280", "--model=mog2", "--frame-messages"]
        with watching(QUIET, *heavy, "--clips=out", *addresses) as run, overloading(run, 4):
            time.sleep(8)
            run.stop(signal.SIGINT)
    frames = [event for event in run.events if event["event"] == "motion-frame"]
    late = [
        seconds(frame["time"]) - seconds(frame["captured"]) for frame in frames[len(frames) // 2 :]
    ]
    assert max(late) < 2
    assert sum(event["event"] == "camera-recovered" for event in run.events) >= 4
    clips = [event["clip"] for event in run.events if event["event"] == "clip-saved"]
    assert len(clips) == 4
    grey = ffmpeg.run(f"-i {clips[0]} -fps_mode passthrough -s 192x144 -f rawvideo -pix_fmt gray -")
    shown = yard.numbers_in(grey)
    assert len(shown) > 150 and set(np.diff(shown) % 100) == {1}


def test_an_idle_camera_decodes_key_frames_and_its_clip_has_the_lead_in(backend):
    need_elements("rtspsrc", "avdec_h264")
    film = yard.make(f"{X264} -bf 0 -g 50 film.h264", 30, visits=((8.4, 11),))
    with started(sys.executable, ROOT / "tests/support/rtsp_server.py", 0, film) as server:
        address = f"rtsp://127.0.0.1:{int(server.stdout.readline())}/live"
        options = [
            "--hold-time=1",
            "--clips=out",
            "--before=1",
            "--after=1",
            f"--backend={backend}",
        ]
        with watching(QUIET, *options, address, "idle=key-frames") as run:
            run.until_event("clip-saved")
            run.stop()
    numbers = yard.numbers(only(run.events, "clip-saved")["clip"])
    assert numbers[0] == 150 and numbers == list(range(numbers[0], numbers[-1] + 1))
    stop, end = only(run.events, "motion-stop"), only(run.events, "camera-end")
    assert stop["last-motion"] - stop["first-motion"] == pytest.approx(1, abs=0.2)
    assert end["frames"] > 270 and end["decoded"] < 0.7 * end["frames"]
