"""Paths, bytes and file objects as sources, their descriptors, and passwords in their names."""

import contextlib
import gc
import io
import os
import time
from pathlib import Path

import numpy as np
import pytest

from cudamotion import ClipLoader, VideoError, VideoReader, probe, read_batch
from support import clips
from support.clips import H264, numbers

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SMALL = {"size": (32, 24), "device": "cpu"}


@pytest.fixture(scope="module", params=["mp4mux", "mpegtsmux"])
def any_clip(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "clip"
    return clips.make(path, f"{H264} ! {request.param}", count=16)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return clips.make(tmp_path_factory.mktemp("sources") / "clip.mp4")


class Trickle(io.BytesIO):
    def read(self, count=-1):
        return super().read(min(count, 100) if count >= 0 else 100)


class OneWay(Trickle):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation("seek")


class Failing(io.BytesIO):
    failure = None

    def read(self, count=-1):
        if self.failure and count:
            raise self.failure
        return super().read(count)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, io.BytesIO, Trickle, OneWay])
def test_contents_read_as_their_file_does(any_clip, backend, kind):
    data, options = any_clip.read_bytes(), {**SMALL, "device": backend}
    expected = VideoReader(any_clip, **options).read_all().numpy()
    assert probe(kind(data)) == probe(any_clip)
    reader = VideoReader(kind(data), **options)
    assert np.array_equal(reader.frames_at([15, 2]), expected[[15, 2]])
    assert np.array_equal(np.concatenate(list(reader)), expected)
    batch = read_batch([kind(data)] * 3, num_frames=16, **options)
    assert np.array_equal(batch, [expected] * 3)


def test_a_file_object_is_read_from_its_start_and_left_open(clip):
    with clip.open("rb") as file:
        file.seek(99)
        with VideoReader(file, **SMALL) as reader:
            assert numbers(reader.read_all()) == list(range(40))
        assert not file.closed


def test_a_bytearray_may_change_afterwards(clip):
    data = bytearray(clip.read_bytes())
    reader = VideoReader(data, **SMALL)
    data.clear()
    assert numbers(reader.frames_at([30])) == [30]


def test_bytes_without_a_null_are_a_path(clip):
    assert probe(os.fsencode(clip)).num_frames == 40
    with pytest.raises(FileNotFoundError):
        probe(b"gone.mp4")
    with pytest.raises(VideoError, match=r"<0 bytes>.*empty"):
        probe(b"")


def test_a_file_object_that_raises(clip):
    file = Failing(clip.read_bytes())
    reader = VideoReader(file, **SMALL)
    file.failure = KeyError("the store is away")
    for call in (lambda: probe(file), reader.read_all, lambda: list(reader)):
        with pytest.raises(VideoError, match=r"<Failing>: .*KeyError.*the store is away"):
            call()
    file.failure = None
    assert numbers(reader.frames_at([20])) == [20]


def test_file_objects_that_fail_at_once_can_be_skipped(clip):
    closed, one_way, endless = io.BytesIO(), Failing(), Failing()
    closed.close()
    one_way.seekable, one_way.failure = lambda: False, OSError("reset")
    endless.seek = lambda *_: 1 / 0
    batch = read_batch([closed, one_way, endless, clip], num_frames=1, on_error="skip", **SMALL)
    assert batch.source_indices == (3,)
    for skipped, words in zip(batch.skipped, ["closed", "reset", "ZeroDivision"], strict=True):
        assert words in skipped.reason


def test_a_file_object_that_shrinks(clip):
    file = io.BytesIO(clip.read_bytes())
    reader = VideoReader(file, **SMALL)
    file.truncate(2000)
    with pytest.raises(VideoError, match="<BytesIO>"):
        reader.read_all()


def test_what_is_no_source(clip):
    with clip.open() as text, pytest.raises(TypeError, match='mode "rb"'):
        probe(text)
    with pytest.raises(TypeError, match="not int"):
        probe(3)
    with pytest.raises(IsADirectoryError):
        probe(clip.parent)
    os.mkfifo("pipe")
    with pytest.raises(VideoError, match="not a regular file"):
        probe("pipe")


def open_files_in(folder):
    """Workers may take a moment to let go."""
    for _ in range(500):
        targets = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        if not (found := [target for target in targets if target.startswith(str(folder))]):
            break
        time.sleep(0.01)
    return found


def test_no_file_stays_open_or_waits_for_the_garbage_collector(clip, tmp_path):
    Path("good").write_bytes(clip.read_bytes())
    Path("cut").write_bytes(clip.read_bytes()[:3000])
    clips.with_wiped_frame(clip, "broken", 13)
    options = {"num_frames": 40, **SMALL}
    gc.disable()
    try:
        for name in ("good", "cut", "broken"):
            for call in (
                probe,
                lambda name: VideoReader(name, **options).read_all(),
                lambda name: list(VideoReader(name, **options)),
                lambda name: next(iter(VideoReader(name, **options))),
                lambda name: read_batch([name], **options),
                lambda name: read_batch([name], on_error="skip", **options),
                lambda name: list(ClipLoader([name], **options)),
            ):
                with contextlib.suppress(VideoError):
                    call(name)
                assert not open_files_in(tmp_path), (name, call)
        with VideoReader("good", **options) as reader:
            sequences = iter(reader)
            held = next(sequences)
        assert not open_files_in(tmp_path)
        assert numbers(held) == [0]
    finally:
        gc.enable()


def all_that_is_said(call):
    with pytest.raises((OSError, ValueError)) as raised:
        call()
    error, said = raised.value, []
    while error:
        said += [str(error), repr(error), str(getattr(error, "filename", ""))]
        error = error.__cause__ or error.__context__
    return "\n".join(said)


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:sesame@camera.invalid/main",
        "rtsp://admin:sesame@sesame/sesame:#?%40!'&@camera.invalid/main",
        "rtsp://admin:open sesame@camera.invalid/main",
        "rtsp://me@example.invalid:sesame@camera.invalid/main",
        "rtsp://admin:open@x://sesame@camera.invalid/main",
        "rtsp://:sesame@camera.invalid/main",
        "https://camera.invalid/main?user=admin&password=sesame",
        "https://camera.invalid/main?access_token=sesame",
        "rtsp://admin:sesame@camera.invalid/main\0",
        "nonesuchsrc location=rtsp://camera.invalid/main user-pw=sesame ! decodebin",
    ],
)
def test_the_password_of_an_address_is_not_repeated(address):
    """These are taken for names of files, so nothing is connected to."""
    for source in (address, Path(address)):
        said = all_that_is_said(lambda source=source: VideoReader(source, device="cpu"))
        assert "sesame" not in said
        assert "camera.invalid/main" in said
    if "\0" not in address:
        batch = read_batch([address], num_frames=1, on_error="skip", device="cpu")
        assert "sesame" not in repr(batch.skipped)


@pytest.mark.parametrize(
    "description",
    [
        "videotestsrc user-pw=sesame",
        'videotestsrc user-pw = "open \\" sesame" ! queue',
        "videotestsrc proxy-pw='open sesame'",
        "videotestsrc user-pw=open\\ sesame",
        "videotestsrc pattern=rtsp://admin:sesame@camera.invalid",
        "filesrc location=rtsp://admin:sesame@camera.invalid ! decodebin",
        "filesrc location=rtsp://admin:open!sesame@camera.invalid ! decodebin",
        f"filesrc location=rtsp://admin:{'sesame' * 200}@camera.invalid ! decodebin",
    ],
    ids=lambda text: text[:60],
)
def test_the_password_of_a_description_is_not_repeated(description):
    said = all_that_is_said(lambda: VideoReader(description, device="cpu").read_all())
    assert "sesame" not in said
    assert f"Cannot read {description.split()[0]}" in said


@pytest.mark.parametrize(
    "name",
    [
        "a:b@c.mp4",
        "sets/token=5/a.mp4",
        "password=1.mp4",
        "rtsp://camera.invalid:554/main user-id=me@home",
    ],
)
def test_other_names_stay_whole(name):
    with pytest.raises(FileNotFoundError) as raised:
        probe(name)
    assert raised.value.filename == name


def test_the_rest_of_a_message_stays_whole():
    description = "filesrc location=ftp://b:e@c ! identity name=me@home"
    with pytest.raises(VideoError) as raised:
        VideoReader(description, device="cpu").read_all()
    assert "filesrc location=ftp://b:***@c ! identity name=me@home: " in str(raised.value)
    assert "No such file" in str(raised.value)
