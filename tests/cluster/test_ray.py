"""cudamotion.ray on a cluster of two local nodes, against read_batch() and scan()."""

import importlib.util
import os
import re
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from local_cluster import Nodes, s3_bucket

import cudamotion
from support import ROOT, ffmpeg, need_elements, need_gpu, run, standin_env, yard

# So that one process runs them all, on one cluster.
pytestmark = pytest.mark.alone

CLIP = {"num_frames": 3, "short_side": 24, "crop": 20}
QUIET = {"ignore_zones": yard.IGNORED, "analysis_width": 64, "hold_time": 1}
LONG = 16


@pytest.fixture(scope="module")
def nodes():
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs Ray")
    with Nodes.started() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def spread(nodes):
    return importlib.import_module("cudamotion.ray")


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    need_elements("avdec_h264", "uridecodebin")
    top = tmp_path_factory.mktemp("footage")
    for folder in ("videos/wide", "videos/.hidden", "a/yard", "b/yard", "long"):
        (top / folder).mkdir(parents=True)
    for n in range(8):
        name, size = (f"{n}.mp4", (64, 48)) if n < 6 else (f"wide/{n}.MKV", (96, 48))
        yard.make(f"{yard.X264} {top}/videos/{name}", 1 + n, ((0, 9),), size)
    for name in ("notes.txt", ".hidden/9.mp4"):
        (top / "videos" / name).write_text("Not a video.\n")
    visit = yard.make(f"{yard.X264} {top}/visit.mp4", 6, ((2, 3),))
    for folder, count in [("a/yard", 3), ("b/yard", 1), ("long", LONG)]:
        for n in range(count):
            (top / folder / f"{n}.mp4").symlink_to(visit)
    (top / "a/yard/1b.mp4").touch()
    return top


@pytest.fixture(autouse=True)
def in_the_footage(footage, monkeypatch, tmp_path):
    """The workers are in another folder."""
    monkeypatch.chdir(footage)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def videos():
    return sorted(Path("videos").glob("[0-9]*")) + sorted(Path("videos/wide").iterdir())


def by_path(rows):
    return sorted(rows, key=lambda row: row["path"])


def assert_clips(rows, paths, **options):
    """One row for each path, with what read_batch() gives."""
    assert [Path(row["path"]).name for row in by_path(rows)] == [path.name for path in paths]
    for row, path in zip(by_path(rows), paths, strict=True):
        batch = cudamotion.read_batch([path], device="cpu", **options)
        np.testing.assert_array_equal(row["frames"], batch.numpy()[0], strict=True)
        assert (tuple(row["indices"]),) == batch.indices and row["error"] is None
        assert (tuple(row["timestamps"]),) == batch.timestamps


def comparable(events, *varying):
    """A row has all columns, and saved files have other names."""
    unsteady = {"time", "clip", "snapshot", *varying}
    lines = [
        {key: key in unsteady or value for key, value in event.items() if value is not None}
        for event in events
    ]
    return sorted(lines, key=lambda e: (e["camera"], e["event"], e.get("id"), e.get("timestamp")))


def on_one_machine(sources, **options):
    return list(cudamotion.scan(sources, backend="cpu", **QUIET, **options))


def schemas_of(dataset):
    return {block.schema for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow")}


def wait_for(condition, work):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert not work.done(), work.result()
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def test_only_the_subpackage_needs_ray():
    program = """import sys, cudamotion
assert not {"ray", "pyarrow"} & set(sys.modules)
sys.modules["ray"] = None
import cudamotion.ray"""
    env = {"PYTHONPATH": str(ROOT / "pipelines/python")}
    last = run(sys.executable, "-c", program, env=env, check=False).stderr.splitlines()[-1]
    assert last.startswith("ImportError") and 'pip install "ray[data]"' in last


def test_clips_are_those_of_read_batch_and_bad_files_are_rows(spread, tmp_path, caplog):
    odd = tmp_path / os.fsdecode(b"\xff #1?.mp4")
    shutil.copy("videos/0.mp4", odd)
    (tmp_path / "circle").symlink_to(tmp_path)
    options = {**CLIP, "mean": 0.5, "dtype": "float16", "layout": "nhwc"}
    paths = ["missing.mp4", "a/yard/1b.mp4", "videos/notes.txt", Path("videos"), tmp_path]
    labels = [None, None, "bad", "good", "odd"]
    clips = spread.read_clips(paths, labels=labels, batch_size=2, **options).materialize()
    assert "videos has 8 videos, and 1 files whose endings" in caplog.text

    rows = clips.take_all()
    assert_clips([row for row in rows if row["label"] == "good"], videos(), **options)
    assert [r["path"] for r in rows if r["label"] == "odd"] == [f"{tmp_path}/\ufffd #1?.mp4"]
    bad = {row["path"]: row for row in rows if row["error"]}
    skipped = cudamotion.read_batch(
        map(os.path.abspath, paths[:3]), on_error="skip", **CLIP
    ).skipped
    assert {path: row["error"] for path, row in bad.items()} == {
        s.source: s.reason for s in skipped
    }
    assert len(bad) == 3 and not any(r["frames"].any() or len(r["indices"]) for r in bad.values())
    # The first block has only bad videos, and the second has both kinds.
    assert len(schemas_of(clips)) == 1
    assert clips.take_batch(12)["frames"].shape == (12, 3, 20, 20, 3)


def test_clips_of_several_sizes_and_skipping(spread):
    paths = ["missing.mp4", "missing"] * 2 + ["videos/"]
    clips = spread.read_clips(paths, num_frames=2, on_error="skip", batch_size=3, concurrency=1)
    assert_clips(clips.take_all(), videos(), num_frames=2)


def test_as_many_actors_as_cpus_leave_room_for_a_later_step(spread):
    """The frames are more than the nodes' stores hold, so the actors cannot finish first."""
    clips = spread.read_clips(
        ["videos/0.mp4"] * 400, num_frames=6, size=(320, 320), batch_size=8, concurrency=2
    )
    corners = clips.map_batches(lambda batch: {"corner": batch["frames"][:, 0, 0, 0, 0]})
    assert len(ThreadPoolExecutor().submit(corners.take_all).result(120)) == 400


def test_a_bad_file_can_raise(spread):
    with pytest.raises(Exception, match=r"No such file.*missing\.mp4"):
        spread.read_clips("missing.mp4", on_error="raise", **CLIP).take_all()


def test_an_s3_prefix(spread, tmp_path):
    objects = {f"in/{path.relative_to('videos')}": path.read_bytes() for path in videos()}
    # Its frames lie beyond the first requests.
    padding = (5 << 20).to_bytes(4, "big") + b"free" + bytes((5 << 20) - 8)
    ffmpeg.run(
        f"-i videos/3.mp4 -c copy -movflags frag_keyframe+default_base_moof {tmp_path}/3.mp4"
    )
    whole = (tmp_path / "3.mp4").read_bytes()
    at = whole.rindex(b"moof") - 4
    objects["in/3.mp4"] = whole[:at] + padding + whole[at : whole.rindex(b"mfra") - 4]
    objects |= {"in/notes.txt": b"text", "in/empty.mp4": b"", "inside.mp4": b"of another prefix"}
    with s3_bucket("films", objects) as (filesystem, query):
        paths = ["s3://films/in/", "s3://films/gone.mp4"]
        rows = spread.read_clips(paths, filesystem=filesystem, **CLIP).take_all()
        by_address = spread.read_clips(f"s3://films/in/wide?{query}", **CLIP).take_all()
        with pytest.raises(FileNotFoundError, match="films/typo"):
            spread.read_clips("s3://films/typo/", filesystem=filesystem, **CLIP)
    assert_clips([row for row in rows if not row["error"]], videos(), **CLIP)
    errors = {row["path"]: row["error"] for row in rows if row["error"]}
    assert errors.keys() == {"films/gone.mp4", "films/in/empty.mp4"}
    assert "does not exist" in errors["films/gone.mp4"] and "empty" in errors["films/in/empty.mp4"]
    assert_clips(by_address, videos()[6:], **CLIP)


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ([], {}, "is empty"),
        ("videos", {"file_extensions": ["avi"]}, "no videos"),
        (["videos", "s3://films/in"], {}, "one file system"),
        ("videos", {"labels": [1, 2]}, "2 items for 1"),
        ("videos", {"num_frames": None}, "num_frames is needed"),
        ("videos", {"no_such": 1}, "no option no_such"),
        ("videos", {"batch_size": 0}, "batch_size has to be"),
        ("videos", {"device": "cuda:1"}, "Ray chooses"),
        ("videos", {"device": "cuda"}, "cluster has no GPU"),
        ("videos", {"device": "cpu", "num_gpus": 0.5}, "does not go with"),
        ("videos", {"num_gpus": 2}, "from 0 to 1"),
    ],
)
def test_mistakes_in_read_clips_raise_at_the_call(spread, paths, options, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        spread.read_clips(paths, **CLIP | options)


def test_a_missing_folder_raises_at_the_call(spread):
    with pytest.raises(FileNotFoundError, match=r"No such folder.*vidoes"):
        spread.read_clips(["videos", "vidoes/"], on_error="skip", **CLIP)


def test_a_folders_videos_have_the_endings_of_scan(spread):
    source = (ROOT / "pipelines/command/scan/folders.c").read_text()
    endings = re.search(r"endings\[] = \{(.*?)}", source, re.DOTALL)[1]
    assert tuple(re.findall(r'"(\w+)"', endings)) == spread._files.ENDINGS


def test_events_are_those_of_one_machine(spread, tmp_path):
    sources = ["a/yard", "b/yard", "visit.mp4", "missing.mp4"]
    saving = {"clips": tmp_path / "one", "snapshots": tmp_path / "one", "quick": True}
    expected = on_one_machine(sources, frame_messages=True, **saving)
    kinds = {"motion-stop", "motion-frame", "clip-saved", "file-error", "camera-error"}
    assert {event["event"] for event in expected} > kinds

    saving |= {"clips": tmp_path / "many", "snapshots": tmp_path / "many"}
    events = spread.scan(
        sources, frame_messages=True, batch_size=3, **QUIET, **saving
    ).materialize()
    rows = events.take_all()
    assert comparable(rows) == comparable(expected)
    assert len(schemas_of(events)) == 1

    def saved(lines):
        pictures = {e["snapshot"]: e for e in lines if e.get("snapshot")}
        clips = {e["clip"]: e for e in lines if e.get("clip")}
        return sorted([*pictures, *clips]), sorted(
            [(e["camera"], e["id"], Path(path).read_bytes()) for path, e in pictures.items()]
            + [(e["camera"], e["id"], bytes(yard.numbers(path))) for path, e in clips.items()]
        )

    paths, contents = saved(rows)
    assert paths == sorted(map(str, (tmp_path / "many").iterdir())) and len(paths) == 10
    assert contents == saved(expected)[1]


def test_joined_files_stay_one_camera(spread):
    sources = ["long/0.mp4", "b/yard", "long/1.mp4"]
    rows = spread.scan(sources, join=True, batch_size=1, **QUIET).take_all()
    assert comparable(rows) == comparable(on_one_machine(sources, join=True))
    assert {row["camera"] for row in rows} == {"long/0.mp4", "b/yard"}


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        *[
            ("b/yard", {name: "x"}, f"{name} cannot be used on a cluster")
            for name in ("csv", "report", "resume", "exec", "models", "preview", "list")
        ],
        ("s3://films/in", {}, "Mount a bucket"),
        ("b/yard", {"clips": "s3://films/found"}, "folder that all nodes have"),
        ("b/yard", {"clips": "./b/yard/"}, "take the clips for recordings"),
        (["b/yard", "b/yard"], {}, "given 2 times"),
        ("b/yard", {"sensitivity": 2}, "sensitivity has to be"),
        ("b/yard", {"backend": "gpu"}, "backend has to be"),
        ("b/yard", {"no_such": 1}, "--no-such"),
    ],
)
def test_mistakes_in_scan_raise_at_the_call(spread, sources, options, message):
    with pytest.raises(ValueError, match=message):
        spread.scan(sources, **options)


@pytest.fixture
def disk(nodes, tmp_path):
    return importlib.import_module("watched_disk").WatchedDisk(tmp_path, stops_at="5.mp4")


def test_killing_an_actor_loses_no_clip_and_doubles_none(spread, disk):
    clips = spread.read_clips("videos", filesystem=disk, batch_size=2, concurrency=2, **CLIP)
    with ThreadPoolExecutor() as threads:
        work = threads.submit(clips.take_all)
        ((_, process, _, _),) = wait_for(lambda: disk.openings("5.mp4"), work)
        os.kill(int(process), signal.SIGKILL)
        assert_clips(work.result(120), videos(), **CLIP)
    assert len(disk.openings("5.mp4")) == 2
    # Four batches and a repeat had two actors and a restart.
    assert len({process for _, process, _, _ in disk.openings()}) <= 3


@pytest.mark.parametrize("victim", ["worker", "command"])
def test_killing_a_scan_loses_no_event_and_doubles_none(nodes, spread, tmp_path, victim):
    events = spread.scan("long", clips=tmp_path / "found", **QUIET)
    with ThreadPoolExecutor() as threads:
        work = threads.submit(events.take_all)
        wait_for(lambda: any(tmp_path.glob("found/long-*")), work)
        (command,) = nodes.commands()
        (command.parent() if victim == "worker" else command).kill()
        assert len(list(tmp_path.glob("found/long-*"))) < LONG
        rows = work.result(120)
    assert comparable(rows) == comparable(on_one_machine("long", clips=tmp_path / "one"))
    clips = sorted(row["clip"] for row in rows if row["clip"])
    assert clips == sorted(map(str, tmp_path.glob("found/long-*"))) and len(clips) == LONG


def test_a_command_that_always_dies_gives_an_error_row(nodes, spread):
    events = spread.scan("long", **QUIET)
    with ThreadPoolExecutor() as threads:
        work = threads.submit(events.take_all)
        for _ in range(2):
            (command,) = wait_for(nodes.commands, work)
            command.kill()
            command.wait(60)
        (row,) = work.result(120)
    assert (row["camera"], row["event"]) == ("long", "camera-error") and "-9" in row["message"]


def test_a_task_that_dies_after_giving_some_events_doubles_none(spread, tmp_path, monkeypatch):
    from ray.data import DataContext

    # Ray runs this in the scan's own task, and hands each small block over at once.
    def dies_once(batch):
        if "b/yard" in batch["camera"].to_pylist() and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    monkeypatch.setattr(DataContext.get_current(), "target_max_block_size", 1000)
    sources = ["b/yard", "a/yard"]
    events = spread.scan(sources, batch_size=2, **QUIET)
    events = events.map_batches(dies_once, batch_size=2, batch_format="pyarrow").materialize()
    assert (tmp_path / "died").exists() and events.num_blocks() > 1
    assert "MapBatches(scan_cameras)->MapBatches(dies_once)" in events.stats()
    assert comparable(events.take_all()) == comparable(on_one_machine(sources))


@pytest.mark.parametrize(("engines", "workers"), [(1, 2), (2, 2), (5, 2), (7, 3), (14, 5)])
def test_a_gpu_with_more_engines_takes_more_workers(spread, engines, workers):
    assert int(1 / spread._cluster.share_for(engines)) == workers


@pytest.mark.parametrize("driver", ["standin", "gpu"])
def test_a_node_with_a_gpu_and_its_loss(nodes, spread, disk, driver):
    """The head and the driver have none. A CPU's pixels are the same."""
    if driver == "gpu":
        need_gpu()
    variables = standin_env() if driver == "standin" else {}
    with nodes.added(variables, num_gpus=1) as node, ThreadPoolExecutor() as threads:
        rows = spread.scan("b/yard", **QUIET).take_all()
        assert {row["backend"] for row in rows} == {"cuda", None}
        varying = ("backend", "decoder", "memory")
        assert comparable(rows, *varying) == comparable(on_one_machine("b/yard"), *varying)

        if driver == "standin":
            old = {"runtime_env": {"env_vars": {"CUDAMOTION_TEST_OLD_GPU": "1"}}}
            with pytest.warns(RuntimeWarning, match="using the cluster's CPUs"):
                spread.read_clips("videos", worker_options=old, **CLIP)

        clips = spread.read_clips("videos", filesystem=disk, device="cuda", batch_size=2, **CLIP)
        work = threads.submit(clips.take_all)
        ((_, _, place, share),) = wait_for(lambda: disk.openings("5.mp4"), work)
        assert place == node.node_id and 0 < float(share) <= 0.5
        nodes.kill(node)
        with nodes.added(variables, num_gpus=1):
            assert_clips(work.result(120), videos(), **CLIP)
