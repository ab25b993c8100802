"""The commands that a user starts with: cudamotion mask, with-plugin and meson install."""

import functools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import (
    BUILD,
    COMMAND,
    NO_GPU,
    ROOT,
    launch,
    need_decoder_for,
    need_elements,
    need_gpu,
    not_in_the_wheel,
    run,
)

MASK = [COMMAND, "mask"]
WITH_PLUGIN = ROOT / "pipelines/with-plugin"
H264 = "video/x-raw,format=I420 ! x264enc speed-preset=ultrafast"
STRICT = {"G_DEBUG": "fatal-criticals"}

needs_meson = pytest.mark.skipif(
    not (BUILD / "build.ninja").exists(), reason="needs a build folder that Meson made"
)

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@functools.cache
def encoded(encoding, size, frames, rest):
    launch(
        f"videotestsrc pattern=ball num-buffers={frames} ! "
        f"video/x-raw,width={size[0]},height={size[1]} ! videoconvert ! "
        f"{encoding} ! filesink location=in {rest}"
    )
    return Path("in").read_bytes()


def make_video(encoding=f"{H264} ! mp4mux", size=(160, 120), frames=20, rest=""):
    need_elements(*re.findall(r"\w+(?:enc|mux)\b", encoding + rest))
    Path("in").write_bytes(encoded(encoding, size, frames, rest))
    return Path("in")


def motion_mask(*arguments, env=None, **options):
    return run(*MASK, "--size=320x240", *arguments, env={**STRICT, **(env or {})}, **options)


def read_masks(path="motion-mask.mp4"):
    video, masks = cv2.VideoCapture(str(Path(path).resolve())), []
    while (frame := video.read()[1]) is not None:
        masks.append(frame[..., 1])
    return np.array(masks)


def assert_shows_small_objects(masks):
    moving = (masks[len(masks) // 2 :] > 200).mean()
    assert 0.0005 < moving < 0.2


def assert_refused(result, words, speaker="mask"):
    assert result.returncode == 1
    assert result.stdout == ""
    (message,) = re.findall(f"^{speaker}: .*", result.stderr, re.MULTILINE)
    assert words in message


def test_masks_of_the_sample(backend):
    need_elements("videoflip", "compositor", "x264enc")
    result = motion_mask("--backend", backend, env={"TMPDIR": os.getcwd()})
    assert re.match(rf"back end: {backend},.*\nframes: +150\nrate: +\d+\.\d fps", result.stdout)
    masks = read_masks()
    assert masks.shape == (150, 360, 640)
    assert_shows_small_objects(masks)
    assert os.listdir() == ["motion-mask.mp4"]


def test_motion_is_detected_at_1440p_by_default():
    assert "at 2560x1440" in run(*MASK, make_video(frames=3)).stdout


def test_frames_of_nvh264dec_stay_on_the_gpu():
    need_gpu()
    need_elements("nvh264dec")
    result = motion_mask(make_video(size=(320, 240)))
    assert "back end: cuda, on frames from CUDA memory" in result.stdout
    assert_shows_small_objects(read_masks())


@pytest.mark.parametrize(
    ("encoding", "size", "expected"),
    [
        (H264 + " ! video/x-h264,stream-format=byte-stream", (160, 120), (160, 120)),
        ("video/x-raw,format=Y444 ! x264enc ! mp4mux", (160, 120), (160, 120)),
        ("video/x-raw,format=I420 ! matroskamux", (161, 121), (162, 122)),
        ("video/x-raw,format=YUY2 ! matroskamux", (160, 120), (160, 120)),
        ("video/x-raw,format=v210 ! qtmux", (192, 120), (192, 120)),
        ("jpegenc ! avimux", (160, 120), (160, 120)),
    ],
    ids=["bare-h264", "h264-444", "odd-size", "packed-yuv", "ten-bits", "mjpeg"],
)
def test_kinds_of_video(backend, encoding, size, expected):
    if "Y444" in encoding or (backend == "cpu" and "x264enc" in encoding):
        need_elements("avdec_h264")
    motion_mask(make_video(encoding, size), "--backend", backend)
    masks = read_masks()
    assert masks.shape == (20, expected[1], expected[0])
    assert_shows_small_objects(masks)


def test_one_tiny_picture():
    need_decoder_for("png")
    motion_mask(make_video("pngenc", (5, 3), frames=1))
    assert read_masks().shape == (1, 16, 16)


def test_other_tracks_are_ignored():
    need_elements("audiotestsrc")
    others = "audiotestsrc num-buffers=30 ! mux. videotestsrc num-buffers=20 ! jpegenc ! mux."
    motion_mask(make_video(f"{H264} ! matroskamux name=mux", rest=others))
    assert len(read_masks()) == 20


def test_awkward_paths():
    source = make_video().rename("""it's a "clip" ! é.mp4""")
    motion_mask(source, "--output", f"mask of {source}", env={"LC_ALL": "C"})
    assert len(read_masks(f"mask of {source}")) == 20


def test_another_encoder_stands_in_for_x264():
    not_in_the_wheel("x264enc")
    need_elements("avenc_mpeg4")
    source = make_video("jpegenc ! avimux")
    details = run("gst-inspect-1.0", "coreelements").stdout
    plugins = Path(re.search(r"Filename +(.*)", details)[1]).parent
    Path("plugins").mkdir()
    names = "coreelements typefindfunctions playback avi jpeg isomp4 videoconvertscale"
    for name in names.split():
        Path(f"plugins/libgst{name}.so").symlink_to(plugins / f"libgst{name}.so")
    env = {"GST_PLUGIN_SYSTEM_PATH": "plugins", "GST_REGISTRY": "registry.bin"}
    assert_refused(motion_mask(source, env=env, check=False), "an encoder is missing")

    Path("plugins/libgstlibav.so").symlink_to(plugins / "libgstlibav.so")
    motion_mask(source, env=env)
    assert_shows_small_objects(read_masks())


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "cannot read in"),
        (Path.touch, "in is empty"),
        (Path.mkdir, "directory"),
        (lambda path: path.write_text("Some notes.\n" * 50), "no video can be read from in"),
        (lambda path: path.write_bytes(make_video().read_bytes()[:900]), "no video can be read"),
        (
            lambda path: launch(f"audiotestsrc num-buffers=9 ! wavenc ! filesink location={path}"),
            "no video can be read from in",
        ),
    ],
    ids=["missing", "empty", "folder", "text", "cut-short", "sound"],
)
def test_bad_input_leaves_an_older_output_alone(make, words):
    need_elements("audiotestsrc", "wavenc")
    make(Path("in"))
    Path("motion-mask.mp4").write_text("older")
    assert_refused(motion_mask("in", check=False), words)
    assert Path("motion-mask.mp4").read_text() == "older"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--backend=gpu"], "auto, cuda or cpu"),
        (["--backend=cuda"], "backend=cpu"),
        (["--size=0x10"], "--size"),
        (["--size=720"], "--size"),
        (["--colour"], "--colour"),
        (["another"], "one VIDEO"),
        (["--output=no/folder.mp4"], "no/folder.mp4"),
    ],
)
def test_bad_arguments(arguments, words):
    need_elements("avdec_h264")
    assert_refused(motion_mask(make_video(), *arguments, env=NO_GPU, check=False), words)


def test_a_run_without_a_gpu_says_so_once():
    need_elements("avdec_h264")
    assert motion_mask(make_video(), env=NO_GPU).stderr.count("Running on the CPU") == 1


@pytest.mark.parametrize("output", ["in", "link"])
def test_the_input_is_never_overwritten(output):
    before = make_video().read_bytes()
    Path("link").symlink_to("in")
    assert_refused(motion_mask("in", "--output", output, check=False), "is the input")
    assert Path("in").read_bytes() == before


def test_a_size_that_is_refused_leaves_an_older_output_alone():
    need_elements("avdec_h264")
    Path("motion-mask.mp4").write_text("older")
    assert_refused(motion_mask(make_video(), "--size=8193x100", check=False), "8192")
    assert Path("motion-mask.mp4").read_text() == "older"


@pytest.mark.parametrize("address", ["rtsp://127.0.0.1:1/hunter2", "me:hunter2@127.0.0.1/"])
def test_an_address_is_not_repeated(address):
    result = motion_mask(address, check=False)
    assert_refused(result, "has to be a file")
    assert "hunter2" not in result.stderr


def test_a_video_that_changes_its_shape():
    need_elements("avdec_h264")
    bare = f"{H264} ! video/x-h264,stream-format=byte-stream"
    parts = [make_video(bare, size).read_bytes() for size in [(128, 96), (160, 90)]]
    Path("in").write_bytes(b"".join(parts))
    motion_mask("in")
    assert read_masks().shape == (40, 96, 128)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_file(number):
    command = ["env", "--default-signal", *MASK, "--backend=cpu", make_video(frames=2000)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert any(re.match(r"frame \d+, \d+%", line) for line in process.stderr)
            process.send_signal(number)
            summary, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0
    frames = int(re.search(r"frames: +(\d+)", summary)[1])
    assert 0 < frames < 2000
    assert len(read_masks()) == frames


@needs_meson
def test_the_script_runs_the_program_in_the_callers_folder():
    run(ROOT / "pipelines/motion-mask", make_video(), "--size", "64x48", "-o", "a b.mp4")
    assert len(read_masks("a b.mp4")) == 20


@needs_meson
def test_the_script_complains_in_its_own_name():
    result = run(ROOT / "pipelines/motion-mask", "--size=720", check=False)
    assert_refused(result, "--size", "motion-mask")


@needs_meson
def test_with_plugin_keeps_folder_streams_and_status():
    result = run(WITH_PLUGIN, "sh", "-c", "pwd -P; cat; exit 7", input="typed", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, f"{Path.cwd()}\ntyped", "")


@needs_meson
def test_with_plugin_puts_the_plugin_on_the_path():
    result = run(WITH_PLUGIN, "gst-inspect-1.0", "cudamog2", env={"GST_PLUGIN_PATH": ""})
    assert f"{BUILD}/gst/libgstcudamotion.so" in result.stdout


@needs_meson
def test_with_plugin_without_a_command_explains_itself():
    result = run(WITH_PLUGIN, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Runs a command" in result.stderr


@needs_meson
@pytest.mark.parametrize("program", ["ffmpeg", "ffprobe"])
def test_the_machines_ffmpeg_stays_first_for_users_but_not_for_tests(program):
    private = Path((BUILD / "gstreamer").read_text().strip(), "bin", program)
    if not private.exists():
        pytest.skip("needs a private GStreamer")
    own = Path(program).resolve()
    own.symlink_to(shutil.which("true"))
    env = {"PATH": f"{own.parent}:{os.environ['PATH']}"}

    def found_by(script):
        return Path(run(script, "bash", "-c", f"type -P {program}", env=env).stdout.strip())

    assert found_by(WITH_PLUGIN) == own
    assert found_by(ROOT / "tests/with-python").samefile(private)


def test_an_environment_is_installed_once_and_again_after_a_failure():
    script = """
        source "$0"
        fill() {
            echo "$2" >>tries
            mkdir "$1" "$1/bin" && ln -s /bin/sh "$1/bin/python" || exit
            [[ $2 == good ]] || die failed
        }
        (install_once env fill env bad; echo went on)
        for _ in 1 2 3; do install_once env fill env good & done
        wait
        rm env/bin/python
        install_once env fill env good
    """
    assert run("bash", "-c", script, ROOT / "pipelines/setup.sh").stdout == ""
    assert Path("tries").read_text().split() == ["bad", "good", "good"]


@needs_meson
def test_a_checkout_builds_after_it_moved():
    for folder in ("cuda", "gst", "pipelines"):
        shutil.copytree(ROOT / folder, f"old/{folder}")
    for file in ("meson.build", "meson_options.txt"):
        shutil.copy(ROOT / file, "old")
    env = {
        "CUDAMOTION_BUILD": "",
        "CUDAMOTION_GSTREAMER": (BUILD / "gstreamer").read_text().strip(),
        "CUDAMOTION_MESON_OPTIONS": "-Dcuda=disabled -Dtests=disabled -Doptimization=0 "
        "-Ddebug=false",
        "GST_PLUGIN_PATH": "",
        "GST_REGISTRY": "",
        "CUDAMOTION_TARGETS": "gst/libgstcudamotion.so",
    }
    part = {"CUDAMOTION_TARGETS": "cuda/libkernels.a"}
    first = run("old/pipelines/with-plugin", "true", env={**env, **part})
    assert first.stdout == ""
    assert "CPU back end only" in first.stderr

    moved = Path("old").rename("new place").resolve()
    project = moved / "meson.build"
    project.write_text(re.sub(r"\bversion: '[\d.]+'", "version: '9.8.7'", project.read_text()))
    details = run(moved / "pipelines/with-plugin", "gst-inspect-1.0", "cudamotion", env=env).stdout
    assert "9.8.7" in details
    assert str(moved) in details


@needs_meson
def test_meson_install_gives_a_plugin_that_loads(tmp_path):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    (plugin,) = tmp_path.glob("root/**/gstreamer-1.0/libgstcudamotion.so")
    env = {"GST_PLUGIN_PATH": str(plugin.parent), "GST_REGISTRY": str(tmp_path / "registry.bin")}
    assert str(plugin) in run("gst-inspect-1.0", "cudamog2", env=env).stdout
    launch("videotestsrc num-buffers=3 ! cudamog2 backend=cpu ! fakesink", env=env)


@needs_meson
def test_the_installed_command_finds_its_plugin_without_variables(tmp_path):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "a root")
    (command,) = tmp_path.glob("a root/**/bin/cudamotion")
    Path("link").symlink_to(command)
    pipeline = "videotestsrc num-buffers=3 ! cudamog2 backend=cpu ! fakesink"
    debug = "--gst-debug=GST_PLUGIN_LOADING:4"
    result = run("env", "-i", f"HOME={tmp_path}", "./link", "diagnose", debug, pipeline)
    assert "Limit: " in result.stdout
    assert re.search(r'a root/.*libgstcudamotion.so" loaded', result.stderr)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--help"], 0, "pipelines/build-wheel [--output FOLDER]"),
        (["--output"], 2, "pipelines/build-wheel [--output FOLDER]"),
        (["libglib-2.0.so.0"], 1, "build-wheel: there is no library libglib-2.0.so.0"),
    ],
)
def test_build_wheel_checks_its_words_before_it_builds(arguments, status, words):
    result = run(ROOT / "pipelines/build-wheel", *arguments, check=False, timeout=30)
    assert result.returncode == status
    assert words in result.stderr
