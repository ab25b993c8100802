"""The video of cudamotion watch --preview."""

import signal
from pathlib import Path

import numpy as np
import pytest

from support import need_elements, output_of
from watching import H264, WHOLE_RUN, names, watch, watching

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def frames_of(path):
    need_elements("avdec_h264")
    data = output_of(
        f"filesrc location={path} ! decodebin force-sw-decoders=true ! "
        "videoconvert ! video/x-raw,format=RGB"
    )
    return np.frombuffer(data, np.uint8).reshape(-1, 240, 320, 3).astype(int)


def test_it_shows_boxes_zones_and_a_grid(clip):
    events = watch(clip, "preview=p.mp4", "ignore-zones=a:0.75,0.05/0.85,0.25", clip).events
    assert names(events, clip) == WHOLE_RUN
    frames = frames_of("p.mp4")
    assert len(frames) == 75
    red, green, blue = frames[60].transpose(2, 0, 1)
    assert (red - green > 80)[10:62, 238:274].sum() > 100
    assert (np.minimum(red, green) - blue > 80)[90:150, 70:130].sum() > 100
    dots = (frames[0, ..., 1] > 130)[70:220, :290]
    assert dots.mean() < 0.1
    for tenth in range(1, 9):
        assert dots[:, 32 * tenth].sum() > 4 * dots[:, 32 * tenth + 3].sum()


def test_a_change_of_size_in_a_stream_without_times(encode):
    bare = f"{H264} ! video/x-h264,stream-format=byte-stream"
    small = f"videoscale ! video/x-raw,width=160,height=90 ! videoconvert ! {bare}"
    Path("both").write_bytes(encode("a", bare).read_bytes() + encode("b", small).read_bytes())
    watch("--preview=p.mp4", "both")
    assert len(frames_of("p.mp4")) == 150


def test_a_reconnection_and_a_signal(camera):
    server = camera()
    with watching("--preview=p.mp4", server.address) as session:
        session.until(server.address, *WHOLE_RUN[:2])
        server.kill()
        server.wait()
        camera(server.port)
        session.until_event("motion-start", 2, camera=server.address)
        session.stop(signal.SIGINT)
    assert len(frames_of("p.mp4")) > 50


@pytest.mark.parametrize("path", ["missing/p.mp4", "/dev/full"])
def test_a_file_that_cannot_be_written_stops_no_detection(clip, path):
    result = watch(f"--preview={path}", clip, status=1)
    assert names(result.events, clip) == WHOLE_RUN
    assert result.stderr.count("cannot be written") == 1


def test_an_older_file_stays_until_there_is_a_frame():
    Path("p.mp4").write_text("old")
    watch("--preview=p.mp4", "missing", status=1)
    assert Path("p.mp4").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--preview=p", "a", "b"], "preview=FILE after"),
        (["--preview=link", "a"], "is a source"),
        (["--preview=a", "-"], "is a source"),
        (["b", "preview=a", "a"], "is a source"),
        (["a", "preview=p", "b", "preview=./p"], "two sources"),
        (["a", "preview=m", "model-location=m"], "a model file"),
        (["--preview=a", "--list=a"], "a list"),
        (["--preview=.", "a"], "not a plain file"),
        (["--preview=/dev/stdout", "a"], "where the events go"),
        (["a", "preview="], "needs the name"),
    ],
)
def test_mistakes_in_the_command(arguments, words):
    Path("a").write_text("b")
    Path("link").symlink_to("a")
    with open("a") as file:
        assert words in watch(*arguments, status=2, stdin=file).stderr
    assert Path("a").read_text() == "b"
