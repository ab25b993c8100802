"""pipelines/rtp-camera with a camera on the loopback interface that stops and starts again."""

import contextlib
import signal
import socket
import subprocess
import time

import numpy as np

from support import ROOT, need_elements, run

RTP_CAMERA = ROOT / "pipelines/rtp-camera"
PATIENCE = 90
MASKS = 20


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            yield process
        finally:
            process.kill()


def camera(port, width, height):
    pipeline = (
        "videotestsrc is-live=true pattern=ball background-color=0xff404040 ! "
        f"video/x-raw,format=I420,width={width},height={height},framerate=50/1 ! "
        "x264enc tune=zerolatency speed-preset=ultrafast key-int-max=10 ! "
        f"rtph264pay config-interval=-1 ! udpsink host=127.0.0.1 port={port}"
    )
    return running("gst-launch-1.0", "-q", *pipeline.split())


def wait_for_masks(receiver, folder, size):
    """The next masks of this size."""
    old = set(folder.glob("*.mask"))
    deadline = time.monotonic() + PATIENCE
    while True:
        new = sorted(
            path for path in set(folder.glob("*.mask")) - old if path.stat().st_size == size
        )
        if len(new) >= MASKS:
            return [np.fromfile(path, np.uint8) for path in new]
        assert receiver.poll() is None, "the pipeline ended"
        assert time.monotonic() < deadline, f"only {len(new)} masks came"
        time.sleep(0.05)


def test_the_camera_restarts_while_playing(tmp_path):
    need_elements("udpsrc", "rtph264pay", "x264enc", "avdec_h264", "multifilesink")
    port = free_port()
    sink = f"video/x-raw,format=GRAY8 ! multifilesink location={tmp_path}/%06d.mask"
    with running(RTP_CAMERA, "127.0.0.1", port, *sink.split()) as receiver:
        for width, height in [(320, 240), (320, 240), (352, 288)]:
            with camera(port, width, height):
                masks = wait_for_masks(receiver, tmp_path, width * height)
            assert set(np.unique(masks)) <= {0, 127, 255}
            assert (masks[-1] == 0).mean() > 0.8
            assert any((mask == 255).any() for mask in masks)
        receiver.send_signal(signal.SIGINT)
        assert receiver.wait(PATIENCE) == 0


def test_usage():
    result = run(RTP_CAMERA, "5000", check=False)
    assert result.returncode == 2
    assert "rtp-camera ADDRESS PORT" in result.stderr
