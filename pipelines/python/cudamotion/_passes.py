"""One reading from start to end, which a thread keeps ahead of its consumer."""

import os
import threading
from array import array
from collections import abc
from dataclasses import dataclass
from queue import SimpleQueue

from . import _native
from ._gather import Pools
from ._looks import Look, Looks, Picture, Unfit
from ._native import core
from ._sequence import Sequence
from ._sources import Source
from ._workers import get_interruptibly

# Beside the consumer's sequence, one is ready and one is begun.
_AHEAD = 2
_CLOSING_PATIENCE_SECONDS = 5


@dataclass
class Reading:
    """What the thread works on. It does not lead back to the pass, which closes when dropped."""

    source: Source
    cursor: "core.Cursor"
    looks: Looks
    device: int
    length: int
    pads: bool
    frames: abc.Sequence[int] | None  # of a file

    def __post_init__(self) -> None:
        self.credits: SimpleQueue[bool] = SimpleQueue()
        self.results: SimpleQueue[Sequence | BaseException | None] = SimpleQueue()
        self._done = 0
        if self.frames is not None and not self.pads:
            self.length = min(self.length, len(self.frames))

    def run(self) -> None:
        pools = Pools(recycles=True)
        try:
            while self.credits.get() and self._read_sequence(pools):
                pass
            self.results.put(None)
        except core.Error as error:
            self.results.put(self.source.error(error))
        except Unfit as error:
            self.results.put(self.source.error(str(error)))
        except BaseException as error:
            self.results.put(error)
        finally:
            core.close(self.cursor)

    def _next_look(self) -> Look | None:
        picture = core.peek(self.cursor)
        return self.looks.of(Picture(*picture)) if picture else None

    def _read_sequence(self, pools: Pools) -> bool:
        """A sequence ends early where the frames change their shape."""
        if not (first := self._next_look()):
            return False
        tensor = pools.take(self.device, first, self.length)
        times = array("q")
        look: Look | None = first
        while look and look.shape == first.shape:
            slots = array("I", range(len(times), self.length)).tobytes()
            times.frombytes(core.write(self.cursor, look.native, tensor, slots))
            look = self._next_look() if len(times) < self.length else None
        if not times:
            return False

        count = len(times)
        places = [*range(count), *[count - 1] * (self.length - count) * self.pads]
        for slot in range(count, len(places)):
            core.copy_frames(tensor, count - 1, tensor, slot, 1)
        indices = None if self.frames is None else [self.frames[self._done + i] for i in places]
        self._done += count
        self.results.put(Sequence(tensor, self.device, first, [times[i] for i in places], indices))
        return True


class Pass:
    """It is its own iterator."""

    _closed = True

    def __init__(self, reading: Reading) -> None:
        self._reading, self._process, self._ended = reading, os.getpid(), False
        for _ in range(_AHEAD):
            reading.credits.put(True)
        self._thread = threading.Thread(target=reading.run, name="cudamotion", daemon=True)
        self._closed = False
        try:
            self._thread.start()
            _native.keep_until_exit(self)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Sequence:
        if self._process != os.getpid():
            raise RuntimeError(_native.FORKED)
        results = self._reading.results
        result = None if self._closed or self._ended else get_interruptibly(results)
        if self._closed and not self._ended:
            results.put(None)  # for another thread that waits
            raise ValueError(f"The reader of {self._reading.source.name} is closed")
        if isinstance(result, Sequence):
            self._reading.credits.put(True)
            return result
        self._ended = result is None
        self.close()
        try:
            raise result or StopIteration
        finally:
            del result  # a cycle would keep the file open

    def close(self) -> None:
        """A signal handler may call this on the thread that waits for a sequence."""
        if self._closed or self._process != os.getpid():
            return
        self._closed = True
        reading = self._reading
        reading.credits.put(False)
        core.close(reading.cursor)
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join(_CLOSING_PATIENCE_SECONDS)
        while not reading.results.empty():
            reading.results.get_nowait()
        reading.results.put(None)

    def __del__(self) -> None:
        self.close()
