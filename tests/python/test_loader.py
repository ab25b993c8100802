"""ClipLoader: its windows, their order and variation, shards and epochs."""

import pickle

import numpy as np
import pytest

from cudamotion import ClipLoader, VideoError, VideoReader
from support import clips
from support.clips import numbers

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loader")
    return [clips.make(folder / f"{count}.mp4", size=(96, 64), count=count) for count in (30, 14)]


def loader_of(paths, **options):
    """By default it has 12 windows."""
    defaults = {"num_frames": 2, "step": 4, "size": (32, 24), "batch_size": 4, "device": "cpu"}
    return ClipLoader(paths, **{**defaults, **options})


def windows(batches):
    return [
        (source, frames[0])
        for batch in batches
        for source, frames in zip(batch.source_indices, batch.indices, strict=True)
    ]


ALL = [(0, first) for first in range(0, 29, 4)] + [(1, first) for first in range(0, 13, 4)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(0, 15, 29)]),
        ({"step": 9}, [(0, 1, 2), (9, 10, 11), (18, 19, 20), (27, 28, 29)]),
        ({"every": 4}, [(0, 4, 8), (12, 16, 20)]),
        ({"every": 4, "pad": "repeat"}, [(0, 4, 8), (12, 16, 20), (24, 28, 28)]),
        ({"every": 12, "step": 2}, [(0, 12, 24), (2, 14, 26), (4, 16, 28)]),
        ({"every": 1, "start": 0.4, "end": 0.68}, [(10, 11, 12), (13, 14, 15)]),
        ({"fps": 10}, [(0, 2, 5), (8, 10, 13), (16, 18, 21), (24, 26, 29)]),
        ({"fps": 5, "step": 19}, [(0, 5, 10), (19, 24, 29)]),
    ],
    ids=str,
)
def test_windows(paths, backend, options, expected):
    loader = loader_of(paths[:1], **{"num_frames": 3, "step": None, **options}, device=backend)
    (batch,) = loader
    assert (loader.num_windows, batch.indices) == (len(expected), tuple(expected))
    assert [tuple(numbers(row)) for row in batch.numpy()] == expected


def test_batches_have_labels_and_are_not_overwritten(paths, backend):
    loader = loader_of(paths, labels="ab", batch_size=1, shuffle=True, device=backend)
    kept = [batch for _ in range(2) for batch in loader if batch.indices[0][0] % 8]
    assert len(kept) == 12
    for batch in kept:
        assert batch.labels == ("ab"[batch.source_indices[0]],)
        assert batch.sources == (paths[batch.source_indices[0]],)
        assert tuple(numbers(batch.numpy()[0])) == batch.indices[0]


def test_an_array_outlives_its_batch(paths):
    rows = [np.from_dlpack(batch)[0] for batch in loader_of(paths, batch_size=1)]
    assert [numbers(row)[0] for row in rows] == [first for _, first in ALL]


def test_the_order_depends_on_seed_and_epoch_alone(paths):
    assert windows(loader_of(paths)) == ALL
    loader = loader_of(paths, shuffle=True, seed=5)
    first, second = windows(loader), windows(loader)
    assert sorted(first) == sorted(second) == ALL
    assert ALL != first != second
    assert windows(loader_of(paths, shuffle=True, seed=6)) != first
    resumed = pickle.loads(pickle.dumps(loader_of(paths, shuffle=True, seed=5, batch_size=5)))
    resumed.set_epoch(1)
    assert (windows(resumed), resumed.epoch) == (second, 2)


def variations(batches):
    found = {}
    for batch in batches:
        rows = zip(batch.crops, batch.flips, map(bytes, batch.numpy()), strict=True)
        found.update(zip(windows([batch]), rows, strict=True))
    return found


def test_random_crops_and_flips_belong_to_the_window(paths, backend):
    options = {"crop": (20, 21), "random_crop": True, "random_flip": True, "device": backend}
    loader = loader_of(paths, **options)
    first = variations(loader)
    whole = [VideoReader(path, size=(32, 24), device="cpu").read_all().numpy() for path in paths]
    for (source, frame), ((x, y, width, height), flip, data) in first.items():
        expected = whole[source][frame : frame + 2, :, y : y + height, x : x + width]
        assert data == (expected[..., ::-1] if flip else expected).tobytes()
    assert len({crop for crop, _, _ in first.values()}) > 5
    assert {flip for _, flip, _ in first.values()} == {False, True}
    assert variations(loader) != first
    shards = [loader_of(paths, shard=(r, 2), shuffle=True, batch_size=3, **options) for r in (0, 1)]
    assert variations(shards[0]) | variations(shards[1]) == first


@pytest.mark.parametrize("world", [1, 5, 13])
def test_shards_cover_each_window_once_an_epoch(paths, world):
    shards = [loader_of(paths, shard=(rank, world), shuffle=True) for rank in range(world)]
    for _ in range(2):
        epochs = [list(shard) for shard in shards]
        assert sorted(window for epoch in epochs for window in windows(epoch)) == ALL
        assert list(map(len, epochs)) == list(map(len, shards))


def test_drop_last_gives_every_shard_as_many_whole_batches(paths):
    shards = [loader_of(paths, shard=(r, 5), batch_size=1, drop_last=True) for r in range(5)]
    assert [(len(shard), len(list(shard))) for shard in shards] == [(2, 2)] * 5
    assert [len(batch) for batch in loader_of(paths, batch_size=5)] == [5, 5, 2]
    assert [len(batch) for batch in loader_of(paths, batch_size=5, drop_last=True)] == [5, 5]


@pytest.mark.parametrize("prefetch", [0, None, 9])
def test_an_epoch_may_be_left_early(paths, backend, prefetch):
    loader = loader_of(paths, batch_size=2, prefetch=prefetch, device=backend)
    for batch in loader:
        assert windows([batch]) == ALL[:2]
        break
    assert (windows(loader), loader.epoch) == (ALL, 2)


def test_bad_videos_are_found_when_it_is_made_or_when_they_are_read(paths, backend):
    sources = ["missing.mp4", clips.with_wiped_frame(paths[0], "broken.mp4", 27), paths[1]]
    with pytest.raises(FileNotFoundError):
        loader_of(sources)
    with pytest.raises(VideoError, match=r"broken\.mp4"):
        list(loader_of(sources[1:], device=backend))
    loader = loader_of(sources, on_error="skip", batch_size=1, device=backend)
    assert [skipped.source for skipped in loader.skipped] == sources[:1]
    for _ in range(2):
        got = windows(loader)
        assert {(1, 0), (2, 0), (2, 12)} <= set(got)
        assert (1, 28) not in got
        assert [skipped.source for skipped in loader.skipped] == sources[:2]


def test_a_file_that_is_replaced_by_a_shorter_one(paths, tmp_path):
    path = tmp_path / "clip.mp4"
    path.write_bytes(paths[0].read_bytes())
    loader = loader_of([path])
    path.write_bytes(paths[1].read_bytes())
    with pytest.raises(VideoError, match="has changed"):
        list(loader)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"step": 0},
        {"shard": (2, 2)},
        {"shard": 1},
        {"seed": 0.5},
        {"prefetch": -1},
        {"random_crop": True},
    ],
    ids=str,
)
def test_a_bad_option_is_named(paths, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        loader_of(paths, **options)
