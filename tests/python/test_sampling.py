"""Which frames are taken: by number, by time, and by the options that all calls share."""

import numpy as np
import pytest

from cudamotion import ClipLoader, VideoError, VideoReader, probe, read_batch
from support import clips
from support.clips import numbers

SMALL = {"size": (32, 24)}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """40 frames at 25 a second, of which every twelfth is a key frame."""
    encoding = f"{clips.X264} option-string=scenecut=0 bframes=2 b-adapt=false key-int-max=12"
    return clips.make(tmp_path_factory.mktemp("sampling") / "clip.mp4", f"{encoding} ! mp4mux")


@pytest.fixture(scope="module")
def whole(clip):
    frames = VideoReader(clip, device="cpu", **SMALL).read_all().numpy()
    assert numbers(frames) == list(range(40))
    return frames


@pytest.mark.parametrize(
    "asked", [[0], [39, 3, 3, 20, 0], [-1, -40, 39], range(39, -1, -1), [13] * 9], ids=str
)
def test_frames_at_keeps_order_and_repeats(clip, whole, backend, asked):
    got = VideoReader(clip, device=backend, **SMALL).frames_at(asked)
    assert np.array_equal(got, whole[list(asked)])
    assert got.indices == tuple(index % 40 for index in asked)
    assert got.timestamps == pytest.approx(np.array(got.indices) / 25)


def test_frames_at_counts_through_the_whole_file(clip):
    reader = VideoReader(clip, start=1, end=1.2, every=2, device="cpu", **SMALL)
    sequences = iter(reader)
    assert numbers(next(sequences)) == [25]
    assert numbers(reader.frames_at(iter([1, 38]))) == [1, 38]
    assert numbers(reader.frames_at_times([0.04])) == [1]
    assert numbers(np.concatenate(list(sequences))) == [27, 29]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_numbers_of_other_libraries(clip, library):
    make = pytest.importorskip(library).asarray
    reader = VideoReader(clip, device="cpu", **SMALL)
    got = reader.frames_at(make([7, -2]))
    assert numbers(got) == [7, 38]
    assert {type(index) for index in got.indices} == {int}
    assert numbers(reader.frames_at_times(make([0.28, 1.0]))) == [7, 25]
    with pytest.raises(TypeError):
        reader.frames_at(make([7.0]))
    batch = read_batch([clip], num_frames=make([2])[0], crop=make([8])[0], device="cpu")
    assert batch.shape == (1, 2, 3, 8, 8)


def test_frames_at_times_gives_the_frame_on_show(clip, whole, backend):
    reader = VideoReader(clip, device=backend, **SMALL)
    got = reader.frames_at_times([1.599, 0, 0.039, 0.0396, 0.04, 1, 1])
    assert got.indices == (39, 0, 0, 1, 1, 25, 25)
    assert np.array_equal(got, whole[list(got.indices)])


@pytest.mark.parametrize(
    ("call", "asked", "kind", "words"),
    [
        ("frames_at", [40], IndexError, "has 40 frames, and no frame 40"),
        ("frames_at", [0, -41], IndexError, "no frame -41"),
        ("frames_at", [], ValueError, "No frame"),
        ("frames_at", [1.0], TypeError, "whole number"),
        ("frames_at", [True, False], TypeError, "mask"),
        ("frames_at", 3, TypeError, "Put a single one in a list"),
        ("frames_at", np.int64(3), TypeError, "Put a single one in a list"),
        ("frames_at_times", 0.5, TypeError, "Put a single one in a list"),
        ("frames_at_times", [1.6], IndexError, "lasts 1.6 s"),
        ("frames_at_times", [-0.01], IndexError, "at -0.01 s"),
        ("frames_at_times", [float("nan")], IndexError, "nan"),
        ("frames_at_times", ["1"], TypeError, "seconds"),
    ],
)
def test_a_frame_that_is_not_there(clip, call, asked, kind, words):
    with pytest.raises(kind, match=words):
        getattr(VideoReader(clip, device="cpu"), call)(asked)


CHOICES = [
    ({"num_frames": 1}, [0]),
    ({"num_frames": 5}, [0, 10, 20, 29, 39]),
    ({"num_frames": 3, "start": 0.4, "end": 0.84}, [10, 15, 20]),
    ({"num_frames": 3, "every": 1}, [0, 1, 2]),
    ({"num_frames": 4, "every": 7, "start": 0.2}, [5, 12, 19, 26]),
    ({"num_frames": 5, "fps": 10}, [0, 2, 5, 7, 10]),
    ({"num_frames": 5, "fps": 50, "start": 1}, [25, 25, 26, 26, 27]),
    ({"num_frames": 5, "start": 1.48, "pad": "repeat"}, [37, 38, 39, 39, 39]),
    ({"num_frames": 4, "every": 30, "pad": "repeat"}, [0, 30, 30, 30]),
    ({"num_frames": 4, "fps": 2, "end": 1, "pad": "repeat"}, [0, 12, 12, 12]),
    ({"num_frames": 5, "snap_to_key_frames": True}, [0, 12, 24, 24, 36]),
    ({"num_frames": 3, "every": 5, "snap_to_key_frames": True}, [0, 0, 12]),
]


@pytest.mark.parametrize(("options", "expected"), CHOICES, ids=str)
def test_all_calls_choose_alike(clip, whole, backend, options, expected):
    options = {"device": backend, **SMALL, **options}
    reader = VideoReader(clip, **options)
    assert np.array_equal(reader.read_all(), whole[expected])
    assert np.array_equal(np.concatenate(list(reader)), whole[expected])
    for batch in (read_batch([clip], **options), next(iter(ClipLoader([clip], **options)))):
        assert batch.indices == (tuple(expected),)
        assert np.array_equal(batch, whole[None, expected])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"fps": 2}, [0, 12, 25, 37]),
        ({"fps": 25}, list(range(40))),
        ({"fps": 5, "start": 0.5, "end": 1.1}, [12, 17, 22]),
        ({"snap_to_key_frames": True}, [0, 12, 24, 36]),
        ({"snap_to_key_frames": True, "start": 0.1, "end": 1}, [12, 24]),
        ({"start": 2}, []),
        ({"start": 2, "fps": 5}, []),
    ],
    ids=str,
)
def test_without_num_frames_the_reader_goes_to_the_end(clip, options, expected):
    sequences = list(VideoReader(clip, sequence_length=3, device="cpu", **SMALL, **options))
    assert [number for sequence in sequences for number in numbers(sequence)] == expected
    assert [index for sequence in sequences for index in sequence.indices] == expected


def test_frames_at_snaps_too(clip):
    assert probe(clip).key_frames == (0, 12, 24, 36)
    reader = VideoReader(clip, snap_to_key_frames=True, device="cpu", **SMALL)
    assert numbers(reader.frames_at([-1, 6, 7])) == [36, 0, 12]


def test_pad_fills_the_last_sequence(clip, whole, backend):
    options = {"sequence_length": 4, "pad": "repeat", "device": backend, **SMALL}
    _, last = VideoReader(clip, every=7, **options)
    assert last.indices == (28, 35, 35, 35)
    assert np.array_equal(last, whole[[28, 35, 35, 35]])
    (only,) = VideoReader("videotestsrc num-buffers=2 pattern=snow", **options)
    assert (only.indices, only.timestamps) == (None, pytest.approx(np.array([0, 1, 1, 1]) / 30))
    assert np.array_equal(only, only.numpy()[[0, 1, 1, 1]])


CALLS = {
    "reader": lambda clip, **options: VideoReader(clip, device="cpu", **options).read_all(),
    "batch": lambda clip, **options: read_batch([clip], device="cpu", **options),
    "loader": lambda clip, **options: ClipLoader([clip], device="cpu", **options),
}


@pytest.mark.parametrize("call", CALLS)
def test_choices_that_cannot_be_met(clip, call):
    for options, kind, words in [
        ({"num_frames": 41}, VideoError, "only 40 of the 41"),
        ({"every": 20}, VideoError, "only 2 of the 3"),
        ({"fps": 1}, VideoError, "only 2 of the 3"),
        ({"start": 2, "pad": "repeat"}, VideoError, "no frame between"),
        ({"start": 2, "every": 2, "pad": "repeat"}, VideoError, "no frame between"),
        ({"num_frames": 0}, ValueError, "num_frames"),
        ({"fps": 0}, ValueError, "fps"),
        ({"fps": 5, "every": 2}, ValueError, "every and fps"),
        ({"pad": "zeros"}, ValueError, "pad"),
    ]:
        with pytest.raises(kind, match=words):
            CALLS[call](clip, **{"num_frames": 3, **options})


def test_a_description_is_read_only_in_order():
    for options in [{"fps": 5}, {"num_frames": 2}, {"snap_to_key_frames": True}, {"stream": 1}]:
        with pytest.raises(ValueError, match="need a file"):
            VideoReader("videotestsrc", device="cpu", **options)
    with pytest.raises(ValueError, match="frames_at needs a file"):
        VideoReader("videotestsrc", device="cpu").frames_at([0])
