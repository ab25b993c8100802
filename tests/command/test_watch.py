"""cudamotion watch, on files and on cameras of its own on the loopback interface."""

import fcntl
import json
import os
import re
import shutil
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from support import (
    BUILD,
    NO_GPU,
    ROOT,
    has_gpu,
    launch,
    need_elements,
    need_gpu,
    not_in_the_wheel,
    run,
    standin_env,
)
from watching import (
    H264,
    PATIENCE,
    SECRET,
    STRICT,
    WATCH,
    WHOLE_RUN,
    frames_seen,
    names,
    started,
    wait_until_full,
    watch,
    watching,
    with_login,
)

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_the_events_of_a_file(request, backend):
    clip = request.getfixturevalue("clip_for_the_cpu" if backend == "cpu" else "clip")
    events = watch(f"--backend={backend}", "--zones=left:0,0/0.5,1", clip).events
    assert names(events, clip) == WHOLE_RUN
    start, motion, stop, _ = events
    assert (start["width"], start["height"], start["backend"]) == (320, 240, backend)
    assert 1.15 <= motion["stream-time"] <= 1.35
    assert motion["zones"] == ["left"]
    ((x, y, width, height),) = motion["boxes"]
    assert 8 <= x < x + width <= 70
    assert (y, height) == pytest.approx((100, 40), abs=4)
    assert 0 < motion["score"] < 0.1
    assert stop["duration"] == pytest.approx(stop["stream-time"] - motion["stream-time"], abs=0.002)
    assert datetime.fromisoformat(stop["time"]).utcoffset().total_seconds() == 0


def test_frames_stay_on_the_gpu(clip):
    need_gpu()
    need_elements("nvh264dec")
    start = watch(clip).events[0]
    assert (start["memory"], start["backend"]) == ("cuda", "cuda")
    assert start["decoder"] == "cudaparalleldec"


@pytest.mark.parametrize("driver", ["standin", "gpu"])
def test_all_sources_share_one_context(request, driver):
    if driver == "gpu":
        need_gpu()
    clip = request.getfixturevalue("clip" if driver == "gpu" else "clip_for_the_cpu")
    env = {"GST_DEBUG": "GST_CONTEXT:4"}
    if driver == "standin":
        # NVIDIA's decoders crash on it, where they are installed.
        env |= {**standin_env(), "GST_PLUGIN_FEATURE_RANK": "nvh264dec:0"}
    result = watch("--backend=cuda", *[clip] * 6, env=env)
    assert result.stderr.count("posting have context") == 1
    for name in [clip, *(f"{clip}#{n}" for n in range(2, 7))]:
        assert names(result.events, name) == WHOLE_RUN


def test_one_warning_without_a_gpu(clip_for_the_cpu):
    result = watch(clip_for_the_cpu, clip_for_the_cpu, env=NO_GPU)
    assert result.stderr.count("Running on the CPU") == 1
    assert result.events[0]["backend"] == "cpu"


def test_kinds_of_file(encode):
    need_elements("audiotestsrc")
    others = "audiotestsrc num-buffers=30 ! mux. videotestsrc num-buffers=20 ! jpegenc ! mux."
    files = [
        encode("bare", f"{H264} ! video/x-h264,stream-format=byte-stream"),
        encode("packed", "video/x-raw,format=YUY2 ! matroskamux"),
        encode("mjpeg", "jpegenc ! avimux"),
        encode("tracks", f"{H264} ! matroskamux name=mux", others),
        encode("plain").rename('a="b" \\ \t é#?%20.mp4'),
    ]
    events = watch(*files, env={"LC_ALL": "C"}).events
    assert [names(events, file) for file in files] == [WHOLE_RUN] * len(files)


def test_a_new_size_is_reported(encode):
    bare = f"{H264} ! video/x-h264,stream-format=byte-stream"
    parts = [
        encode("large", bare),
        encode("small", f"videoscale ! video/x-raw,width=160,height=120 ! videoconvert ! {bare}"),
    ]
    Path("both").write_bytes(b"".join(part.read_bytes() for part in parts))
    events = watch("both").events
    sizes = [(e["event"], e["width"], e["height"]) for e in events if "width" in e]
    assert sizes == [("camera-start", 320, 240), ("camera-resize", 160, 120)]


def test_settings_for_one_source(clip):
    Path("list").write_text(f"# A comment\n\n{clip} 'name=the rest' ignore-zones=a:0,0/0.5,1\r\n")
    events = watch(
        "--min-duration", "100", "--list=list", clip, clip, "name=quick", "min-duration=0"
    ).events
    assert names(events, "quick") == WHOLE_RUN
    assert names(events, clip) == names(events, "the rest") == ["camera-start", "camera-end"]


def test_a_line_for_each_frame(clip):
    assert names(watch("--frame-messages", clip).events, clip).count("motion-frame") == 75


def test_bad_files_do_not_stop_a_good_one(clip):
    need_elements("audiotestsrc", "wavenc")
    Path("empty").touch()
    Path("folder").mkdir()
    Path("text").write_text("Some notes.\n" * 50)
    Path("short").write_bytes(clip.read_bytes()[:900])
    launch("audiotestsrc num-buffers=9 ! wavenc ! filesink location=sound")
    bad = ["missing", "empty", "folder", "text", "short", "sound"]
    result = watch("--timeout=10", *bad, clip, status=1)
    assert names(result.events, clip) == WHOLE_RUN, result.stderr
    for name in bad:
        assert names(result.events, name) == ["camera-error"]
        assert result.stderr.count(f"watch: {name}: ") == 1


def test_loading_the_gpu_decoders_does_not_count_against_the_timeout(clip):
    need_gpu()
    need_elements("nvh264dec")
    log = watch(clip, env={"GST_DEBUG": "GST_PLUGIN_LOADING:4,GST_ELEMENT_FACTORY:4"}).stderr
    assert log.index('libgstnvcodec.so" loaded') < log.index('creating element "filesrc"')


def test_models_are_kept_and_a_damaged_one_is_reported(clip):
    command = ["--models=kept", clip, "name=a/b", clip, "model-location=own"]
    for frames in (75, 150):
        watch(*command)
        assert frames_seen("kept/a%2Fb.model") == frames_seen("own") == frames
    Path("own").write_bytes(b"CMMODEL\n")
    events = watch(*command, status=1).events
    (error,) = [event for event in events if event["camera"] == str(clip)]
    assert "cut off" in error["message"]
    assert Path("own").read_bytes() == b"CMMODEL\n"
    assert frames_seen("kept/a%2Fb.model") == 225


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "at least one"),
        (["--colour", "a"], "--colour"),
        (["--sensitivity=2", "a"], "sensitivity has to be a number from 0 to 1"),
        (["--sensitivity=nan", "a"], "sensitivity has to be"),
        (["--history=1.5", "a"], "a whole number"),
        (["--backend=gpu", "a"], "auto|cuda|cpu"),
        (["--zones=door:0,0", "a"], "door"),
        (["a", "b", "zones=door:0,0"], "b: "),
        (["a", "draw=true"], "no setting named draw"),
        (["name=a", "a"], "has to follow a source"),
        (["a", "name="], "name is empty"),
        (["a", "name=x", "b", "name=x"], "two sources have the name x"),
        (["a", "model-location=m", "b", "model-location=./m"], "two sources have the model"),
        (["--timeout=0", "a"], "--timeout"),
        (["--list=missing"], "missing"),
        (["--list=list"], "list, line 2: a quote"),
        (["--list=wide"], "wide is in UTF-16"),
        (["--list=cut"], "cut, line 1: the word after its address"),
        (["a", "min_area=0.1"], "min_area is spelled min-area"),
        (["--trust=missing", "a"], "--trust=missing"),
        (["--models=list/below", "a"], "cannot make the folder"),
        ([f"--source=rtsp://me:{SECRET}@127.0.0.1/"], "--source"),
        (["a", f"rstp://me:{SECRET}@127.0.0.1/"], "source 2: it is neither"),
        ([f"me:{SECRET}@127.0.0.1/live"], "it is neither"),
        ([f"rtsp://me:{SECRET}/x@127.0.0.1/"], "%2F"),
        ([f"rtsp://me:{SECRET}"], "write it like"),
    ],
)
def test_mistakes_in_the_command(arguments, words):
    Path("list").write_text(f"a\n'me:{SECRET}\n")
    Path("wide").write_text("a\n", "utf-16")
    Path("cut").write_text(f"rtsp://127.0.0.1:1/?pwd=the {SECRET}\n")
    result = watch(*arguments, status=2)
    assert result.stdout == ""
    (message,) = re.findall("^watch: .*", result.stderr, re.MULTILINE)
    assert words in message


def test_help():
    script = [ROOT / "pipelines/watch"] if (BUILD / "build.ninja").exists() else WATCH
    text = run(*script, "--help").stdout
    assert re.search(r"--sensitivity=NUMBER .*\(0\.5\)", text)
    assert all(word in text for word in ("--zones=", "--var-threshold=", "--list", "exit status"))


def test_a_camera_that_is_killed_and_comes_back(camera):
    login = f"me:{SECRET}@/:"
    first, second = camera(login=login), camera()
    address = with_login(first.address, f"me:{SECRET}@%2F:")
    with watching("--models=.", address, "name=first", second.address) as session:
        session.until("first", "camera-start", "motion-start")
        first.kill()
        lost = ["camera-start", "motion-start", "motion-stop", "camera-lost"]
        session.until("first", *lost)
        learned = frames_seen("first.model")
        # The first try finds nobody listening, which is a new reason.
        session.until("first", *lost, "camera-lost")
        camera(first.port, login)
        session.until("first", *lost, "camera-lost", "camera-start", "motion-start")
        session.until(second.address, "camera-start", "motion-start")
        session.stop()
    assert names(session.events, "first")[-2:] == ["motion-stop", "camera-end"]
    assert names(session.events, second.address) == WHOLE_RUN
    assert frames_seen("first.model") > learned + 25


@pytest.mark.alone
def test_a_camera_that_stalls(camera):
    """The short timeout also has to cover making a decoder, which other tests would hold up."""
    server, timeout = camera(), 5 if has_gpu() else 2
    with watching(f"--timeout={timeout}", "--min-duration=1000", server.address) as session:
        session.until(server.address, "camera-start")
        server.send_signal(signal.SIGSTOP)
        session.until(server.address, "camera-start", "camera-lost")
        server.send_signal(signal.SIGCONT)
        session.until(server.address, "camera-start", "camera-lost", "camera-start")
        server.send_signal(signal.SIGSTOP)
        session.stop()
    assert "timeout" in session.events[1]["message"]


@pytest.mark.parametrize("option", ["--idle=key-frames", "--fps=1"])
def test_a_decoder_that_gives_no_frame_loses_its_camera(camera, option):
    """With these options packets count as a sign of life."""
    not_in_the_wheel("decoder that a preloaded library can change")
    mute = {"LD_PRELOAD": str(BUILD / "tests/command/libmock-mute.so")}
    options = ["--backend=cpu", "--timeout=1", "--retries=0", option]
    events = watch(*options, camera().address, status=1, timeout=30, env=mute).events
    assert [event["event"] for event in events] == ["camera-error"]
    assert "No frame came" in events[0]["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_closes_the_event_and_saves_the_model(camera, number):
    address = camera().address
    # Under nohup, the program would inherit that SIGHUP is ignored.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with watching(address, "model-location=model") as session:
        signal.signal(signal.SIGHUP, before)
        session.until(address, "camera-start", "motion-start")
        session.stop(number)
    assert names(session.events, address) == WHOLE_RUN
    assert frames_seen("model") > 25


def test_a_model_that_cannot_be_saved_is_a_failure(camera):
    address = camera().address
    with watching("--models=kept", address) as session:
        # At camera-start no frame need have been learned, and then there is nothing to save.
        session.until(address, "camera-start", "motion-start")
        Path("kept").rmdir()
        session.stop(status=1)
    assert "cannot be saved" in session.events[-1]["message"]


def test_a_reader_that_goes_away(camera):
    arguments = ["--frame-messages", "--retries=1", camera().address, "model-location=model"]
    with started(*WATCH, *arguments) as process:
        assert any("motion-frame" in line for line in process.stdout)
        process.stdout.close()
        assert process.wait(PATIENCE) == 1
        assert process.stderr.read().count("cannot write the events") == 1
    assert frames_seen("model") > 0


def test_a_wrong_password_is_not_tried_again(camera):
    address = camera(login="me:right").address
    (event,) = watch(with_login(address, f"me:{SECRET}"), status=1).events
    assert (event["camera"], event["event"]) == (address, "camera-error")
    assert "password" in event["message"]
    assert Path("requests").read_text().count("True") == 1


@pytest.mark.parametrize(("path", "words"), [("forbidden", "403"), ("only-udp", "rtspu://")])
def test_a_refusal_is_named_and_not_tried_again(camera, path, words):
    (event,) = watch(f"{camera().address}/{path}", status=1).events
    assert event["event"] == "camera-error"
    assert words in event["message"]
    assert Path("requests").read_text().count("OPTIONS") == 1


def test_a_self_signed_certificate(camera):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    for name in ("own", "other"):
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
        run("openssl", "req", "-x509", *key, "-subj", "/CN=camera", "-out", f"{name}.pem")
    Path("both").write_text(Path("own.key").read_text() + Path("own.pem").read_text())
    address = camera(certificate="both").address.replace("rtsp:", "rtsps:")
    refused = watch("--trust=other.pem", address, status=None)
    if "TLS support is not available" in refused.stderr:
        pytest.skip("needs glib-networking")
    assert refused.returncode == 1
    assert re.search("self-signed.*--trust", refused.events[0]["message"])
    with watching("--trust=other.pem", "--trust=own.pem", address) as session:
        session.until(address, "camera-start")
        session.stop()
    assert re.findall(r"SETUP \w+ ([^;]*)", Path("requests").read_text()) == ["RTP/AVP/TCP"]


def test_a_signal_ends_it_while_the_reader_is_stalled(camera):
    with started(*WATCH, "--frame-messages", camera().address, "model-location=model") as process:
        wait_until_full(process.stdout)
        process.terminate()
        assert process.wait(PATIENCE) == 1
        assert "cannot write the events" in process.stderr.read()
    assert frames_seen("model") > 0


@pytest.mark.alone
def test_a_stalled_reader_loses_no_camera(camera):
    timeout = 5 if has_gpu() else 2
    # With this name, the queue of lines is full after 35 frames.
    source = [camera().address, f"name={'x' * 120_000}"]
    with started(*WATCH, "--frame-messages", f"--timeout={timeout}", *source) as process:
        fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 1 << 20)
        wait_until_full(process.stdout)
        time.sleep(timeout + 1.5)
        lines = [process.stdout.readline() for _ in range(110)]
    allowed = {*WHOLE_RUN[:3], "motion-frame", "camera-overloaded", "camera-recovered"}
    assert {json.loads(line)["event"] for line in lines} <= allowed


def test_a_signal_ends_it_while_pipes_are_silent(encode):
    stream = encode("stream", f"{H264} ! video/x-h264,stream-format=byte-stream").read_bytes()
    os.mkfifo("silent")
    os.mkfifo("unopened")
    arguments = ["unopened", "silent", "model-location=model"]
    with watching(*arguments) as session, open("silent", "wb", buffering=0) as pipe:
        pipe.write(stream * 3)
        session.until("silent", "camera-start", "motion-start")
        session.stop(signal.SIGTERM)
    assert names(session.events, "unopened") == ["camera-end"]
    assert frames_seen("model") > 25


def test_standard_input_and_a_file_address(encode):
    clip = encode("clip.mkv", f"{H264} ! matroskamux").resolve()
    result = run("sh", "-c", 'cat clip.mkv | "$@"', "sh", *WATCH, "-", clip.as_uri(), env=STRICT)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert names(events, "-") == names(events, clip) == WHOLE_RUN


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lists_as_editors_save_them(clip, end):
    lines = [f"\ufeff{clip} name=a\t# missing", "\t# missing", f"{clip} 'name=b\t#'"]
    Path("first").write_bytes(end.join(lines).encode())
    Path("second").write_text(f"{clip} name=c")
    events = watch("--list=first", "--list=second").events
    assert {event["camera"] for event in events} == {"a", "b\t#", "c"}


def test_zones_add_up_and_those_of_a_source_replace_the_common_ones(clip):
    twice = ["zones=a:0,0/0.2,1", "zones=b:0.2,0/0.5,1"]
    events = watch("--zones=c:0,0/1,1", clip, *twice).events
    assert [event["zones"] for event in events if event["event"] == "motion-stop"] == [["a", "b"]]


@pytest.mark.parametrize("query", [f"psw={SECRET}", f"password=a&{SECRET}&channel=1"])
def test_secrets_in_a_query_are_hidden(camera, query):
    events = watch("--retries=0", f"{camera().address}/missing?{query}", status=1).events
    assert "=***" in events[0]["camera"]


def test_retries_run_out(camera):
    address = f"{camera().address}/missing?user=me&password="
    events = watch("--retries=2", f"{address}{SECRET}&channel=1", status=1).events
    assert names(events, f"{address}***&channel=1") == ["camera-lost", "camera-error"]
    assert "404" in events[-1]["message"]
