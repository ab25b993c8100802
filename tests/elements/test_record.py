"""cudamotionrecord, with a detector behind it and FFmpeg as the judge of its files."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import ffmpeg, launch, need_elements, need_gpu, yard
from support.yard import RATE, X264

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

X265 = "-c:v libx265 -preset ultrafast -x265-params keyint=25:scenecut=0:log-level=none"
DETECTOR = f"cudamotiondetect ignore-zones={yard.IGNORED}"
SOFTWARE = f"decodebin force-sw-decoders=true ! videoconvert ! {DETECTOR} backend=cpu"
SHORT = "before=1.5 after=1"


def messages(output, name):
    bodies = re.findall(rf"\(element\): {name}, (.*);", output)
    return [
        {
            key: int(value) / 1e9 if kind == "guint64" else value.strip('"')
            for key, kind, value in re.findall(r"([\w-]+)=\((\w+)\)([^,]*)", body)
        }
        for body in bodies
    ]


def pipeline(source, parser="h264parse", settings=SHORT, rest=SOFTWARE, sound=False):
    need_elements("parsebin", "mp4mux", "matroskamux", "avdec_h264")
    return (
        f"filesrc location={source} ! parsebin name=in ! queue ! {parser} ! "
        f"cudamotionrecord name=recorder location=clips {settings} ! {rest} ! fakesink"
        + (" in. ! queue ! recorder.audio" if sound else "")
    )


def record(*arguments, warns=False, **options):
    result = launch(pipeline(*arguments, **options), "-m")
    assert ("WARNING" in result.stdout + result.stderr) == warns, result.stdout + result.stderr
    clips = sorted(messages(result.stdout, "clip-saved"), key=lambda clip: clip["start"])
    return clips, result


def played(path, size=(192, 144)):
    """The numbers of the frames that GStreamer shows."""
    # gst-launch-1.0 can miss the end if decodebin has two streams. parsebin keeps the sound out.
    launch(
        f"filesrc location={path} ! parsebin ! decodebin force-sw-decoders=true ! videoconvert ! "
        "video/x-raw,format=GRAY8 ! filesink location=shown",
        check=False,
    )
    return yard.numbers_in(Path("shown").read_bytes(), size)


def assert_holds(clip, first, last, size=(192, 144), may_lose=0):
    """`last` is the least that it has to reach. B-frames can take it a few further."""
    shown = yard.numbers(clip["clip"], size)
    assert shown == list(range(first, first + len(shown)))
    assert last <= shown[-1] <= last + 5
    times = yard.frame_times(clip["clip"])
    assert np.diff(times) == pytest.approx(1 / RATE, abs=0.002)
    assert times[0] == pytest.approx(0, abs=0.002)
    assert clip["duration"] == pytest.approx(len(shown) / RATE, abs=0.002)
    seen = played(clip["clip"], size)
    assert seen == [number for number in shown if number in seen]
    assert len(seen) >= len(shown) - may_lose


@pytest.mark.parametrize(
    ("encoding", "parser", "kind"),
    [
        (f"{X264} -bf 0 in.mp4", "h264parse", ".mp4"),
        (f"{X264} -bf 3 in.mkv", "h264parse", ".mp4"),
        (f"{X264} -bf 3 -x264-params open-gop=1 in.mp4", "h264parse", ".mp4"),
        (f"{X264} -bf 2 -x264-params open-gop=1 in.ts", "h264parse", ".mp4"),
        (f"{X264} -bf 3 -g 50 -x264-params open-gop=1:slices=2 in.ts", "h264parse", ".mp4"),
        (f"{X264} -bf 5 -g 10 -x264-params open-gop=1 in.mkv", "h264parse", ".mp4"),
        (f"{X264} -bf 3 in.h264", "h264parse", ".mp4"),
        (f"{X265} in.mp4", "h265parse", ".mp4"),
        (f"{X265}:open-gop=0 in.ts", "h265parse", ".mp4"),
        ("-c:v mjpeg -q:v 3 in.avi", "image/jpeg", ".mp4"),
        ("-c:v mpeg4 -q:v 3 -g 25 -sc_threshold 1000000000 in.avi", "video/mpeg", ".mp4"),
        ("-c:v libvpx -g 25 -keyint_min 25 -deadline realtime in.webm", "video/x-vp8", ".mkv"),
    ],
)
def test_a_clip_runs_from_a_key_frame_to_after_the_last_motion(encoding, parser, kind):
    (clip,), result = record(yard.make(encoding), parser)
    (stop,) = messages(result.stdout, "motion-stop")
    assert [str(path) for path in Path("clips").iterdir()] == [clip["clip"]]
    assert Path(clip["clip"]).suffix == kind
    assert (clip["id"], clip["part"], clip["trigger"]) == ("1", "1", "motion")
    assert (clip["first-motion"], clip["last-motion"]) == (
        stop["first-motion"],
        stop["last-motion"],
    )
    first = 62 if "mjpeg" in encoding else 60 if "-g 10" in encoding else 50
    assert clip["first-motion"] - clip["start"] == pytest.approx(4 - first / RATE, abs=0.002)
    # Where FFmpeg makes up a picture that was left out, GStreamer's libav plugin loses a frame.
    makes_up = "-bf 5" in encoding or encoding == f"{X265} in.mp4"
    assert_holds(clip, first, 175, may_lose=2 * makes_up)


def test_packets_pass_untouched():
    source = yard.make(f"{X264} -bf 3 in.mp4")
    lines = [
        launch(f"filesrc location={source} ! qtdemux ! h264parse ! {middle} ! checksumsink").stdout
        for middle in ("identity", "cudamotionrecord")
    ]
    sums = [re.findall(r"(?m)^\d:\S+ \w+$", text) for text in lines]
    assert sums[0] == sums[1] and len(sums[0]) == 250


@pytest.mark.parametrize("decoder", ["nvh264dec", "cudaparalleldec"])
def test_with_the_decoders_of_a_gpu(decoder):
    need_gpu()
    source = yard.make(f"{X264} -bf 3 in.mp4", 60, ((4, 6), (54, 56)))
    clips, _ = record(source, rest=f"{decoder} ! {DETECTOR} backend=cuda")
    assert len(clips) == 2
    assert_holds(clips[0], 50, 175)
    assert_holds(clips[1], 1300, 1425)


def test_a_detector_far_behind_loses_no_lead_in():
    source = yard.make(f"{X264} in.mp4", 30)
    lag = "queue max-size-time=0 max-size-buffers=0 min-threshold-buffers=600"
    (clip,), _ = record(source, rest=f"{lag} ! {SOFTWARE}")
    assert_holds(clip, 50, 175)


def test_events_that_overlap_get_a_clip_each_and_the_end_cuts_the_last():
    source = yard.make(f"{X264} in.mp4", 10, ((3, 4), (6, 7), (9, 10)))
    clips, _ = record(source, settings="before=2 after=2.5", rest=f"{SOFTWARE} hold-time=1")
    assert [clip["id"] for clip in clips] == ["1", "2", "3"]
    for clip, first, last in zip(clips, (25, 100, 175), (162, 237, 249), strict=True):
        assert_holds(clip, first, last)


def test_a_pause_within_an_event_is_recorded_and_its_hold_time_is_not():
    source = yard.make(f"{X264} in.mp4", 14, ((3, 4), (7, 8)))
    (clip,), _ = record(source, settings="before=0 after=0", rest=f"{SOFTWARE} hold-time=4")
    assert_holds(clip, 75, 200)


def test_no_file_is_overwritten():
    source = yard.make(f"{X264} in.mp4")
    settings = f'{SHORT} prefix="a/b %d-"'
    record(source, settings=settings)
    (first,) = Path("clips").iterdir()
    assert first.name == "a_b %d-00h00m04s-1.mp4"
    first.write_text("mine")
    record(source, settings=settings)
    assert first.read_text() == "mine"
    assert yard.numbers("clips/a_b %d-00h00m04s-1-2.mp4")[0] == 50


def test_a_change_of_size_starts_a_file_and_other_parameter_sets_do_not():
    yard.make(f"{X264} -bf 0 a.h264", 5, ((3, 5),))
    yard.make(f"{X264} -bf 0 -coder 0 b.h264", 1, ((0, 1),))
    yard.make(f"{X264} -bf 0 c.h264", 3, ((0, 1),), (240, 160))
    Path("in.h264").write_bytes(b"".join(Path(f"{name}.h264").read_bytes() for name in "abc"))
    clips, _ = record("in.h264", settings="before=1 after=5")
    assert [(clip["id"], clip["part"]) for clip in clips] == [("1", "1"), ("1", "2")]
    assert yard.numbers(clips[0]["clip"]) == [*range(50, 125), *range(25)]
    assert_holds(clips[1], 0, 74, (240, 160))


@pytest.mark.parametrize(
    ("sound", "name", "kind"),
    [("aac", "in.mp4", ".mp4"), ("aac", "in.ts", ".mp4"), ("pcm_mulaw", "in.mov", ".mkv")],
)
def test_sound_stays_in_step(sound, name, kind):
    source = yard.make(f"{X264} -bf 3 {name}", sound=sound)
    (clip,), _ = record(source, sound=True)
    assert Path(clip["clip"]).suffix == kind
    assert yard.numbers(clip["clip"])[:126] == list(range(50, 176))
    assert played(clip["clip"]) == yard.numbers(clip["clip"])
    assert yard.frame_times(clip["clip"])[0] < 0.25
    beep = yard.beep_time(clip["clip"]) - yard.frame_times(clip["clip"])[75]
    assert beep == pytest.approx(0, abs=0.02)
    packets = yard.probe(clip["clip"], "packet=codec_type,pts_time")["packets"]
    last = max(float(each["pts_time"]) for each in packets if each["codec_type"] == "audio")
    assert last == pytest.approx(clip["duration"], abs=0.25)


@pytest.mark.parametrize("bframes", [0, 3])
def test_sound_that_begins_late_stays_in_step(bframes):
    yard.make(f"{X264} -bf {bframes} whole.ts", sound="aac")
    ffmpeg.run("-i whole.ts -c copy -bsf:a noise=drop=lt(pts*tb\\\\,3.5) in.ts")
    (clip,), _ = record("in.ts", sound=True)
    assert yard.numbers(clip["clip"])[0] == 50
    beep = yard.beep_time(clip["clip"]) - yard.frame_times(clip["clip"])[75]
    assert beep == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    "sound", ["mp2", "libmp3lame", "ac3", "eac3", "libopus", "libvorbis", "pcm_s16le", "g722"]
)
def test_each_kind_of_sound_is_kept(sound):
    source = yard.make(f"{X264} -ar {16000 if sound == 'g722' else 48000} in.mkv", sound=sound)
    (clip,), _ = record(source, sound=True)
    beep = yard.beep_time(clip["clip"]) - yard.frame_times(clip["clip"])[75]
    assert beep == pytest.approx(0, abs=0.04)
    assert played(clip["clip"]) == yard.numbers(clip["clip"])


def test_the_file_after_a_change_of_size_has_sound():
    yard.make(f"{X264} -bf 0 a.h264", 5, ((3, 5),))
    yard.make(f"{X264} -bf 0 b.h264", 3, ((0, 1),), (240, 160))
    Path("in.h264").write_bytes(Path("a.h264").read_bytes() + Path("b.h264").read_bytes())
    sound = " audiotestsrc num-buffers=100 samplesperbuffer=4000 ! alawenc ! recorder.audio"
    clips = messages(launch(pipeline("in.h264") + sound, "-m").stdout, "clip-saved")
    assert [len(yard.probe(clip["clip"], "stream=index")["streams"]) for clip in clips] == [2, 2]


def test_time_that_was_not_analysed_beside_an_event_is_recorded():
    source = yard.make(f"{X264} -bf 0 in.mp4", 40, ((27, 33),))
    blind = "cudamotionthin max-fps=0.5"
    (clip,), _ = record(
        source, settings="before=0 after=0", rest=f"{blind} ! {SOFTWARE} model=mog2 min-duration=0"
    )
    shown = yard.numbers(clip["clip"])
    assert shown[0] <= 675 and shown[-1] >= 825


def test_many_clips_may_overlap():
    source = yard.make(f"{X264} -bf 0 in.mp4", 10, ((1, 10),))
    clips, _ = record(source, settings="before=0 after=20", rest=f"{SOFTWARE} max-event=0.2")
    assert len(clips) > 40 and all(clip["start"] <= clip["first-motion"] for clip in clips)


def test_sound_that_ends_early_costs_no_picture():
    yard.make(f"{X264} video.mp4", 16, ((4, 6), (12, 13)))
    ffmpeg.run("-i video.mp4 -f lavfi -i sine=d=5 -c:v copy -c:a aac in.mkv")
    result = launch(pipeline("in.mkv", sound=True), "-m")
    clips = sorted(messages(result.stdout, "clip-saved"), key=lambda clip: clip["start"])
    assert [yard.numbers(clip["clip"])[-1] // 10 for clip in clips] == [17, 35]


def test_the_limit_of_memory_costs_lead_in_with_a_warning():
    source = yard.make("-vf noise=alls=4:allf=t -c:v mjpeg -q:v 1 -qmin 1 in.avi", 16, ((13, 14),))
    (clip,), result = record(source, "image/jpeg", "before=13 after=1 max-memory=1", warns=True)
    assert "max-memory" in result.stdout + result.stderr
    shown = yard.numbers(clip["clip"])
    assert 0 < shown[0] < 325 and shown == list(range(shown[0], 376))


def test_a_folder_that_cannot_be_made_costs_no_detection():
    Path("clips").touch()
    clips, result = record(yard.make(f"{X264} in.mp4"), warns=True)
    assert not clips and len(messages(result.stdout, "motion-stop")) == 1
    assert "Cannot write a clip in clips" in result.stdout + result.stderr


@pytest.mark.alone
@pytest.mark.parametrize("sound", ["aac", "pcm_alaw"])
def test_after_sigkill_a_clip_plays_to_near_its_end(sound):
    source = yard.make(f"{X264} -bf 2 -g 250 in.mkv", 12, ((1, 12),), sound=sound)
    description = pipeline(
        source, "h264parse ! clocksync", rest=f"{SOFTWARE} frame-messages=true", sound=True
    )
    with subprocess.Popen(
        ["gst-launch-1.0", "-m", *shlex.split(description)], stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout:
            if any(frame["stream-time"] >= 4 for frame in messages(line, "motion-frame")):
                break
        process.kill()
    (clip,) = Path("clips").iterdir()
    for shown in (yard.numbers(clip), played(clip)):
        assert shown[:50] == list(range(50))
