"""Fills one tensor with frames of one video or of many, on several decoders at once."""

import os
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from queue import SimpleQueue

from . import _native
from ._looks import UNVARIED, Look, Looks, Picture, Unfit, Variation
from ._native import core
from ._options import CPU
from ._sources import IsWanted
from ._video import Video
from ._workers import cores, get_interruptibly, workers_on

# From this much work for one NVDEC engine, a video's groups of pictures go to several.
_PARALLEL_SECONDS = 0.25
# A decoder runs empty at the end of a piece, so shorter ones are joined.
_LEAST_PIECE_PACKETS = 24
_CLOSING_PATIENCE_SECONDS = 5


@dataclass
class Row:
    """The frames of one clip."""

    variation: Variation = UNVARIED
    frames: Sequence[int] = ()
    times: Sequence[int] = ()
    look: Look | None = None
    error: str | None = None  # not the exception, whose traceback would keep the file open


@dataclass
class Part:
    """The rows that come from one video. `open` fills in their frames."""

    open: Callable[[IsWanted], Video]
    rows: dict[int, Row] = field(default_factory=dict)


class Pools:
    """Lets gatherings of one size reuse their tensors."""

    def __init__(self, recycles: bool) -> None:
        self._recycles = recycles
        self._latest: tuple[object, core.Pool] | None = None

    def take(self, device: int, look: Look, frames: int) -> "core.Tensor":
        key, latest = (look.shape, frames), self._latest
        if not latest or latest[0] != key:
            latest = self._latest = key, core.new_pool(device, look.native, frames, self._recycles)
        return core.take_tensor(latest[1])


# A frame's number, its row, and its place in the tensor.
_Item = tuple[int, int, int]


class Gathering:
    """Starts at once. Row r has the `length` frames from place r * length on.

    A video that fails ends the rest, or with `skips` only marks its own rows.
    """

    tensor: "core.Tensor | None" = None
    look: Look | None = None
    decoder: tuple[str | None, bool] = (None, False)

    def __init__(
        self,
        parts: Sequence[Part],
        length: int,
        looks: Looks,
        device: int,
        *,
        parallel: bool | None = None,
        skips: bool = False,
        pools: Pools | None = None,
    ) -> None:
        self._length, self._looks, self._device = length, looks, device
        self._parallel, self._skips, self._pools = parallel, skips, pools or Pools(False)
        self._slots = length * sum(len(part.rows) for part in parts)
        self._workers = workers_on(device)
        self._threads = 0 if len(parts) == 1 else max(cores() // len(parts), 1)
        self._may_split = device != CPU and len(parts) < self._workers.count and parallel is None
        self._process = os.getpid()
        self._lock, self._tensor_lock = threading.RLock(), threading.Lock()
        self._cursors: list[core.Cursor] = []
        self._closed = False
        self._failure: BaseException | None = None
        self._first_name = ""
        self._unfinished, self._running = len(parts), 0
        self._idle = threading.Condition(self._lock)
        self._done: SimpleQueue[None] = SimpleQueue()
        _native.keep_until_exit(self)
        try:
            for part in parts:
                self._workers.submit(partial(self._run, self._open, part))
        except BaseException:
            self.close()
            raise

    def wait(self) -> bool:
        """Returns False if it has been closed. Only the caller's interrupt leaves work behind."""
        try:
            get_interruptibly(self._done)
        finally:
            was_closed = self._closed and not self._failure
            self.close()
        try:
            if self._failure:
                raise self._failure
        finally:
            self._failure = None  # a cycle would keep the files and the tensor
        return not was_closed

    def close(self) -> None:
        if self._process != os.getpid():
            return
        self._stop()
        with self._lock:  # not the condition, whose __enter__ an interrupt can leave locked
            self._idle.wait_for(lambda: not self._running, _CLOSING_PATIENCE_SECONDS)

    def _stop(self, failure: BaseException | None = None) -> None:
        with self._lock:
            if not self._closed:
                self._closed, self._failure = True, failure
            cursors, self._cursors = self._cursors, []
        self._done.put(None)
        for cursor in cursors:
            core.close(cursor)

    def _run(self, step: Callable[[Part], None], part: Part) -> None:
        with self._lock:
            self._running += 1
        try:
            if not self._closed:
                step(part)
        except OSError as error:
            if self._skips and not _native.is_of_machine(error):
                for row in part.rows.values():
                    row.error = row.error or str(error)
            else:
                self._stop(error)
        except BaseException as error:
            self._stop(error)
        with self._lock:
            self._running -= 1
            self._unfinished -= 1
            self._idle.notify_all()
            if not self._unfinished:
                self._done.put(None)

    def _open(self, part: Part) -> None:
        video = part.open(lambda: not self._closed)
        items = []
        for number, row in part.rows.items():
            row.times = [video.times[frame] for frame in row.frames]
            first = number * self._length
            items += [(frame, number, first + i) for i, frame in enumerate(row.frames)]
        items.sort()
        first_piece, *others = self._split(video, items)
        with self._lock:
            self._unfinished += len(others)
        for piece in others:
            self._workers.submit(partial(self._run, partial(self._read, video, piece), part))
        self._read(video, first_piece, part)

    def _split(self, video: Video, items: list[_Item]) -> Iterator[list[_Item]]:
        numbers = array("I", [item[0] for item in items]).tobytes()
        groups = array("I", core.group_frames(video.handle, numbers) if self._may_split else b"")
        width, height = video.info.size
        total = sum(groups[1::2])
        if core.seconds_to_decode(total, width * height) < _PARALLEL_SECONDS:
            yield items
            return
        least = max(total // (8 * self._workers.count), _LEAST_PIECE_PACKETS)
        start = end = packets = 0
        for frames, its_packets in zip(groups[::2], groups[1::2], strict=True):
            end, packets = end + frames, packets + its_packets
            if packets >= least or end == len(items):
                yield items[start:end]
                start, packets = end, 0

    def _read(self, video: Video, items: list[_Item], part: Part) -> None:
        numbers = array("I", [item[0] for item in items]).tobytes()
        cursor = core.read_video(
            video.handle, numbers, self._device, bool(self._parallel), self._threads
        )
        with self._lock:
            if self._closed:
                return
            self._cursors.append(cursor)
        try:
            for number, of_row in groupby(items, lambda item: item[1]):
                self._write(video, cursor, part.rows[number], [item[2] for item in of_row])
            self.decoder = core.decoder_of(cursor)
        except core.Error as error:
            raise video.source.error(error) from None
        except Unfit as error:
            raise video.source.error(str(error)) from None
        finally:
            core.close(cursor)
            with self._lock:
                self._cursors = [other for other in self._cursors if other is not cursor]

    def _write(self, video: Video, cursor: "core.Cursor", row: Row, slots: list[int]) -> None:
        while slots and (picture := core.peek(cursor)):
            look = self._looks.of(Picture(*picture), row.variation)
            tensor = self._tensor_for(video, row, look)
            written = core.write(cursor, look.native, tensor, array("I", slots).tobytes())
            slots = slots[len(array("q", written)) :]

    def _tensor_for(self, video: Video, row: Row, look: Look) -> "core.Tensor":
        with self._tensor_lock:
            row.look = row.look or look
            if look.shape != row.look.shape:
                raise video.source.error("Its frames change their shape. Give both sides of size.")
            if not (self.tensor and self.look):
                self.tensor = self._pools.take(self._device, look, self._slots)
                self.look, self._first_name = look, video.source.name
        if look.shape != self.look.shape:
            raise ValueError(
                f"{self._first_name} gives frames of the shape {self.look.shape}, and "
                f"{video.source.name} of {look.shape}. Give a crop, or both sides of size."
            )
        return self.tensor
