"""cudamotion scan: folders as cameras, places in files, and bad files."""

import os
import resource
import shutil
from pathlib import Path

import pytest

from scanning import named, scan, split, visits
from support import ffmpeg, need_decoder_for, need_elements, yard
from support.yard import X264
from watching import WHOLE_RUN, names, watch

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture(autouse=True)
def decoder(request):
    if "cuda" not in request.node.name:
        need_elements("avdec_h264")


@pytest.mark.parametrize("pattern", ["part%d.mp4", "part%d.ts", "part%d.mkv"])
@pytest.mark.parametrize("bframes", [0, 2])
def test_a_walk_across_files_is_one_event_and_one_clip(pattern, bframes, backend):
    whole = yard.make(f"{X264} -bf {bframes} whole.mp4", 20, ((8, 12), (17, 18)))
    folder = split(whole, "yard", 5, pattern)
    result = scan(f"--backend={backend}", "--clips=out", "--before=1", "--after=1", folder)
    assert result.stderr == ""
    assert visits(result.events) == visits(scan(f"--backend={backend}", whole).events)
    assert visits(result.events) == [(8, 12), (17, 18)]
    for kind in ("motion-start", "motion-stop", "clip-saved"):
        lines = sorted(named(result.events, kind), key=lambda line: line["id"])
        places = [(line["file"], line["offset"]) for line in lines]
        assert places == [(f"yard/{pattern % 9}", 3), (f"yard/{pattern % 11}", 2)]
    numbers = yard.numbers("out/yard-00h00m08s-1.mp4")
    assert numbers[:151] == list(range(175, 326))
    end = result.events[-1]
    assert (end["event"], end["camera"]) == ("camera-end", "yard")
    assert end["frames"] == end["decoded"] == 500


@pytest.mark.parametrize(
    "encoding",
    [
        f"{X264} -bf 2 -output_ts_offset 5000 in.ts",
        f"{X264} -bf 0 in.h264",
        f"{X264} -bf 0 in.avi",
        f"{X264} -bf 2 in.flv",
        "-c:v mpeg4 -q:v 2 in.avi",
        "-c:v mjpeg -q:v 3 in.mov",
        "-c:v ffv1 in.mkv",
    ],
)
def test_the_offset_is_what_a_player_shows(encoding):
    need_decoder_for(encoding)
    result = scan(yard.make(encoding))
    assert names(result.events, encoding.split()[-1]) == WHOLE_RUN
    assert named(result.events, "motion-start")[0]["offset"] == pytest.approx(4, abs=0.001)
    assert result.events[-1]["frames"] == 250


def test_a_file_that_starts_between_key_frames_keeps_its_offsets_and_says_so():
    yard.make(f"{X264} -bf 0 -g 50 whole.ts", 14, ((9, 10),))
    ffmpeg.run("-i whole.ts -c copy -f segment -segment_time 4.8 -break_non_keyframes 1 %d.ts")
    result = scan("--backend=cpu", "--join", "0.ts", "1.ts", "2.ts")
    (stop,) = named(result.events, "motion-stop")
    assert (stop["file"], stop["offset"], stop["first-motion"]) == ("1.ts", 4.2, 9)
    assert result.stderr.startswith("scan: 1.ts: Its first 1.20 s are left out")


def test_frames_that_an_edit_list_hides_are_not_analysed():
    yard.make(f"{X264} -g 250 whole.mp4", visits=((1, 2), (7, 8)))
    ffmpeg.run("-ss 4 -i whole.mp4 -c copy cut.mp4")
    (stop,) = named(scan("cut.mp4").events, "motion-stop")
    assert stop["offset"] == 3


@pytest.mark.parametrize("pattern", ["part%d.mp4", "part%d.ts"])
def test_sound_stays_in_step_across_files(pattern):
    folder = split(yard.make(f"{X264} -bf 0 whole.mp4", sound="aac"), "yard", 4, pattern)
    result = scan("--backend=cpu", "--clips=out", folder)
    (saved,) = named(result.events, "clip-saved")
    frame = yard.numbers(saved["clip"]).index(125)
    assert result.stderr == ""
    assert yard.beep_time(saved["clip"]) == pytest.approx(
        yard.frame_times(saved["clip"])[frame], abs=0.08
    )


def test_named_files_are_separate_unless_joined():
    first, second = sorted(
        split(yard.make(f"{X264} whole.mp4", visits=((3, 7),)), "f", 5).iterdir()
    )
    apart = scan(first, second).events
    assert [names(apart, file) for file in (first, second)] == [WHOLE_RUN] * 2
    joined = scan("--join", first, "name=door", second).events
    assert names(joined, "door") == WHOLE_RUN and visits(joined) == [(3, 7)]
    assert "after the first" in scan("--join", first, second, "name=a", status=2).stderr


def test_folders_are_cameras_in_natural_order_and_other_files_are_noted():
    clip = yard.make(f"{X264} clip.mp4")
    order = ["2.MP4", "10.mp4", "Cam 9 #1%.mp4", "cam 10", os.fsdecode(b"caf\xe9.mp4")]
    for folder in ("a", "b"):
        Path(folder, "older").mkdir(parents=True)
        for name in order:
            shutil.copy(clip, Path(folder, name))
    ffmpeg.run("-i clip.mp4 -frames:v 1 a/thumb.jpg")
    Path("a/._2.MP4").write_bytes(bytes(4096))
    Path("a/notes.txt").write_text("gate left open")
    result = scan("--backend=cpu", "a", "b", "name=door")
    for camera, folder in (("a", "a"), ("door", "b")):
        stops = [e for e in named(result.events, "motion-stop") if e["camera"] == camera]
        expected = [*order[:2], "caf\ufffd.mp4", *order[2:4]]
        assert [stop["file"] for stop in stops] == [f"{folder}/{name}" for name in expected]
        assert [stop["id"] for stop in stops] == [1, 2, 3, 4, 5]
    assert result.stderr.splitlines() == [
        "scan: a: Passed over, as not recordings: ._2.MP4, notes.txt, older/ and 1 more",
        "scan: b: Passed over, as not recordings: older/",
    ]


def test_bad_files_are_reported_and_passed_over(backend):
    good = yard.make(f"{X264} -movflags faststart good.mp4").read_bytes()
    unindexed = yard.make(f"{X264} unindexed.mp4").read_bytes()[:4000]
    ffmpeg.run("-f lavfi -i sine=d=1 sound.mp4")
    contents = [b"", good, unindexed, good[: len(good) * 9 // 10], b"text" * 999]
    contents += [Path("sound.mp4").read_bytes(), good]
    Path("yard").mkdir()
    for number, content in enumerate(contents):
        Path(f"yard/{number}.mp4").write_bytes(content)
    Path("yard/7.mp4").symlink_to("gone.mp4")
    result = scan(f"--backend={backend}", "--timeout=5", "yard", status=1)
    problems = {line["file"]: line["message"] for line in named(result.events, "file-error")}
    assert list(problems) == [f"yard/{number}.mp4" for number in (0, 2, 3, 4, 5, 7)]
    assert "cut off" in problems["yard/3.mp4"] and "no video" in problems["yard/5.mp4"]
    assert result.stderr.splitlines() == [f"scan: {file}: {why}" for file, why in problems.items()]
    stops = named(result.events, "motion-stop")
    assert [(e["file"], e["offset"]) for e in stops] == [(f"yard/{n}.mp4", 4) for n in (1, 3, 6)]
    assert result.events[-1]["event"] == "camera-end"


def test_a_bad_file_alone_ends_as_in_watch():
    Path("empty.mp4").touch()
    Path("nothing").mkdir()
    result = scan("empty.mp4", "missing.mp4", "nothing", yard.make(f"{X264} good.mp4"), status=1)
    for camera in ("empty.mp4", "missing.mp4", "nothing"):
        assert names(result.events, camera) == ["camera-error"]
    assert names(result.events, "good.mp4") == WHOLE_RUN


def test_codecs_and_sizes_may_change_from_file_to_file(backend):
    Path("yard").mkdir()
    yard.make(f"{X264} yard/1.mp4", sound="aac")
    yard.make(f"{X264} yard/2.ts", size=(384, 288))
    yard.make("-c:v mjpeg -q:v 3 yard/3.avi")
    yard.make(f"{X264} yard/4.mkv", sound="aac")
    result = scan(f"--backend={backend}", "--clips=out", "yard")
    stops = named(result.events, "motion-stop")
    assert [(stop["id"], stop["offset"]) for stop in stops] == [
        (id, pytest.approx(4, abs=0.1)) for id in (1, 2, 3, 4)
    ]
    assert result.events[-1]["frames"] == result.events[-1]["decoded"] == 1000
    assert result.stderr == ""
    for saved in named(result.events, "clip-saved"):
        assert saved["clip"].endswith(f"-{saved['id']}.mp4")


def test_the_size_may_change_within_a_file(backend):
    small = yard.make(f"{X264} small.ts")
    large = yard.make(f"{X264} -output_ts_offset 10 large.ts", size=(384, 288))
    Path("both.ts").write_bytes(small.read_bytes() + large.read_bytes())
    events = scan(f"--backend={backend}", "both.ts").events
    assert len(named(events, "motion-stop")) == 2
    assert events[-1]["frames"] == events[-1]["decoded"] == 500


def test_a_file_that_its_decoder_refuses_costs_no_other():
    Path("yard").mkdir()
    for name in ("1.mp4", "3.mp4"):
        yard.make(f"{X264} yard/{name}")
    yard.make("-c:v mjpeg yard/2.avi")
    ranks = {"GST_PLUGIN_FEATURE_RANK": "jpegdec:NONE,avdec_mjpeg:NONE,nvjpegdec:NONE"}
    result = scan("yard", env=ranks, status=1)
    assert [line["file"] for line in named(result.events, "file-error")] == ["yard/2.avi"]
    stops = named(result.events, "motion-stop")
    assert [(stop["file"], stop["offset"]) for stop in stops] == [
        ("yard/1.mp4", 4),
        ("yard/3.mp4", 4),
    ]


def test_captured_counts_from_each_files_own_date():
    Path("yard").mkdir()
    for hour in (10, 14):
        yard.make(f"{X264} -metadata creation_time=2026-03-01T{hour}:00:00Z yard/{hour}.mp4")
    starts = named(scan("yard").events, "motion-start")
    assert [start["captured"] for start in starts] == [
        f"2026-03-01T{hour}:00:04.200000Z" for hour in (10, 14)
    ]


@pytest.mark.parametrize("command", [scan, watch])
def test_many_files_need_few_descriptors(command):
    clip = yard.make(f"{X264} clip.mp4", 1, ())
    files = [f"{number}.mp4" for number in range(300)]
    for file in files:
        os.link(clip, file)
    most = 64 + 12 * len(os.sched_getaffinity(0))
    result = command(
        "--backend=cpu",
        *files,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)),
    )
    assert len(named(result.events, "camera-end")) == 300 and result.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rtsp://user:hunter2@127.0.0.1:1/live"], "rtsp://127.0.0.1:1/live is not a file"),
        (["--csv=yard/1.mp4", "yard"], "would replace the recording"),
        (["--preview=yard/1.mp4", "yard"], "is a recording"),
        (["--report=yard", "yard"], "needs the name of a file"),
        (["--report=yard/1.mp4/page.html", "yard"], "cannot write"),
        (["--csv=out", "--report=./out", "yard"], "a file each"),
        (["--clips=yard", "yard"], "a folder of its own"),
        (["--quick", "--idle=key-frames", "yard"], "give only --quick"),
        (["--idle=some", "yard"], "all or key-frames"),
        ([], "at least one source"),
    ],
)
def test_mistakes(arguments, words):
    Path("yard").mkdir()
    Path("yard/1.mp4").write_text("kept")
    result = scan(*arguments, status=2)
    assert words in result.stderr and result.stdout == "" and "hunter2" not in result.stderr
    assert Path("yard/1.mp4").read_text() == "kept"
