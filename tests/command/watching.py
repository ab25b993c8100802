"""Running cudamotion watch, and reading its events."""

import contextlib
import fcntl
import json
import os
import queue
import select
import signal
import struct
import subprocess
import threading
import time
from pathlib import Path

from support import (
    COMMAND,
    run,
)

WATCH = [COMMAND, "watch"]
STRICT = {"G_DEBUG": "fatal-criticals"}
H264 = "video/x-raw,format=I420 ! x264enc speed-preset=ultrafast threads=1 key-int-max=25"
WHOLE_RUN = ["camera-start", "motion-start", "motion-stop", "camera-end"]
PATIENCE = 90
SECRET = "hunter2"


def watch(*arguments, status=0, env=None, **options):
    result = run(*WATCH, *arguments, env={**STRICT, **(env or {})}, check=False, **options)
    assert status in (None, result.returncode), result.stderr
    assert SECRET not in result.stdout + result.stderr
    result.events = [json.loads(line) for line in result.stdout.splitlines()]
    return result


def names(events, camera):
    return [event["event"] for event in events if event["camera"] == str(camera)]


def frames_seen(model):
    return struct.unpack_from("<Q", Path(model).read_bytes(), 32)[0]


@contextlib.contextmanager
def started(*command, env=None):
    with subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, **STRICT, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A group that holds a stopped process gets SIGHUP when the shell that started it exits.
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Watching:
    def __init__(self, process):
        self.process, self.events, self.lines = process, [], queue.Queue()
        self.reader = threading.Thread(target=lambda: list(map(self.lines.put, process.stdout)))
        self.reader.start()

    def has_within(self, seconds, count, **fields):
        """Takes events until so many have these fields. Other events do not prolong the wait."""
        deadline = time.monotonic() + seconds
        found = sum(fields.items() <= event.items() for event in self.events)
        while found < count and (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                self.events.append(json.loads(self.lines.get(timeout=left)))
                found += fields.items() <= self.events[-1].items()
        return found >= count

    def until_event(self, name, count=1, **fields):
        assert self.has_within(PATIENCE, count, event=name, **fields), self.events[-20:]

    def until(self, camera, *expected):
        """Waits until the camera's events so far are these."""
        assert self.has_within(PATIENCE, len(expected), camera=str(camera)), self.events[-20:]
        assert names(self.events, camera)[: len(expected)] == list(expected), self.events

    def stop(self, number=signal.SIGTERM, status=0):
        self.process.send_signal(number)
        assert self.process.wait(PATIENCE) == status
        self.reader.join()
        self.events += map(json.loads, self.lines.queue)
        self.messages = self.process.stderr.read()
        assert SECRET not in str(self.events) + self.messages


@contextlib.contextmanager
def watching(*arguments, env=None):
    with started(*WATCH, "--hold-time=1000", *arguments, env=env) as process:
        yield Watching(process)


def with_login(address, login):
    return address.replace("//", f"//{login}@")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_until_full(pipe):
    """A pipe of one page has no room for a writer that polls once it holds a line."""
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    assert select.select([pipe], [], [], PATIENCE)[0]
    time.sleep(1)
