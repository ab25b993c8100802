"""cudamotiondetect's drop-still in front of an encoder, which keeps gap events back."""

import re

import numpy as np
import pytest

from support import launch, need_elements

GATE = "cudamotiondetect drop-still=true min-duration=0 hold-time=0.1"
STILL = "videotestsrc pattern=black num-buffers=60 ! video/x-raw,format=I420,width=64,height=48"
ENCODER = "x264enc speed-preset=ultrafast tune=zerolatency"
PATIENCE = 60

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture(autouse=True)
def encoder():
    need_elements("x264enc")


@pytest.fixture
def two_visits():
    """Frames 20 to 26 and 50 to 56 of 70 are within an event."""
    frames = np.full((70, 48, 64), 60, np.uint8)
    frames[20:25, 10:30, 5:25] = frames[50:55, 10:30, 35:55] = 220
    frames.tofile("raw")
    return "filesrc location=raw ! rawvideoparse format=gray8 width=64 height=48"


def gaps_at_the_spy(pipeline):
    """As first frames and numbers of frames."""
    log = launch(pipeline, "-v", timeout=PATIENCE).stdout
    gaps = re.findall(r"spy:sink.*timestamp=\(guint64\)(\d+), duration=\(guint64\)(\d+)", log)
    return [(int(start) / 40e6, int(duration) / 40e6) for start, duration in gaps]


@pytest.mark.parametrize(
    "rest",
    [
        f"videoconvert ! {ENCODER} ! fakesink",
        f"queue ! ( videoconvert ! {ENCODER} ) ! fakesink",
        f"videoconvert ! tee name=t ! queue ! {ENCODER} ! fakesink "
        f"t. ! queue ! {ENCODER} ! fakesink",
    ],
)
def test_an_encoder_gets_one_gap_for_a_still_stretch(two_visits, rest, backend):
    pipeline = f"{two_visits} ! {GATE} backend={backend} ! identity name=spy silent=false ! {rest}"
    assert gaps_at_the_spy(pipeline) == [(0, 20), (27, 23)]


@pytest.mark.parametrize(
    "rest",
    [
        f"tee name=t ! queue ! videoconvert ! {ENCODER} ! fakesink async=false "
        "t. ! queue ! fakesink",
        f"funnel name=f ! videoconvert ! {ENCODER} ! fakesink fakesrc num-buffers=0 ! f.",
    ],
)
def test_others_beside_it_get_every_gap(two_visits, rest):
    pipeline = f"{two_visits} ! {GATE} ! identity name=spy silent=false ! {rest}"
    still = [*range(20), *range(27, 50), *range(57, 70)]
    assert gaps_at_the_spy(pipeline) == [(frame, 1) for frame in still]


def test_another_branch_runs_beside_a_sink_that_does_not_preroll(tmp_path):
    launch(
        f"{STILL} ! tee name=t ! queue max-size-buffers=2 ! filesink location={tmp_path}/all "
        f"t. ! queue ! {GATE} ! {ENCODER} ! fakesink async=false",
        timeout=PATIENCE,
    )
    assert (tmp_path / "all").stat().st_size == 60 * 64 * 48 * 3 // 2


@pytest.mark.parametrize(
    "recorder",
    [
        "matroskamux ! filesink location=out",
        "mp4mux ! filesink location=out",
        "h264parse ! splitmuxsink async-handling=true location=out%d",
    ],
)
def test_a_recording_without_an_event_ends(recorder):
    need_elements(*re.findall(r"\w*(?:mux|parse)\w*", recorder))
    assert (
        "Got EOS" in launch(f"{STILL} ! {GATE} ! {ENCODER} ! {recorder}", timeout=PATIENCE).stdout
    )
