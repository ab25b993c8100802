"""The threads that a process's calls share on each device. They bound its decoders and memory."""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar

from ._native import core
from ._options import CPU

# An engine would idle while its one decoder changes clips.
_SPARE_DECODERS = 3
_SIGNAL_INTERVAL_SECONDS = 0.1

_T = TypeVar("_T")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def get_interruptibly(queue: SimpleQueue[_T]) -> _T:
    """A plain get() sleeps through a signal that comes just before it, or to another thread."""
    while True:
        try:
            return queue.get(timeout=_SIGNAL_INTERVAL_SECONDS)
        except Empty:
            continue


class Workers:
    """Unlike an executor's, these go on working while the interpreter waits for other threads."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._started = self._unfinished = 0

    def submit(self, task: Callable[[], None]) -> None:
        """Tasks start in order. None may raise, or wait for another."""
        with self._lock:
            if self._started < min(self._unfinished + 1, self.count):
                threading.Thread(target=self._work, name="cudamotion", daemon=True).start()
                self._started += 1
            self._unfinished += 1
            self._tasks.put(task)

    def _work(self) -> None:
        while True:
            self._tasks.get()()
            with self._lock:
                self._unfinished -= 1


_by_device: dict[int, Workers] = {}


def workers_on(device: int) -> Workers:
    if device not in _by_device:
        count = cores() if device == CPU else core.count_engines(device) + _SPARE_DECODERS
        _by_device.setdefault(device, Workers(count))
    return _by_device[device]
