"""The reader, and its passes over a video."""

import contextlib
import ctypes
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from . import _files, _native, _options
from ._native import Result
from ._sequence import Sequence

# Python sees to Ctrl-C between two waits.
_WAIT_MS = 50
_WHOLE_CLIP = 0
# From this much to decode, several NVDEC decoders make up for not being kept between clips.
_PARALLEL_PIXELS = 1e9


class _Pass:
    """One reading from start to end. It is its own iterator, and closes when it is dropped."""

    _handle: int | None = None
    _closed_handle: int | None = None  # not yet freed
    _users = 0

    def __init__(self, source: str, is_description: bool, device: int) -> None:
        self._library, self._source = _native.library(), source
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._ended = False
        self.info = _native.Info()
        if not is_description:
            _files.check(source)
        self._handle = self._library.reader_new(os.fsencode(source), is_description, device)
        _all_passes.add(self)
        self._wait(self._library.reader_wait_until_open)

    def start(self, options: _native.Options, sequence_length: int) -> "_Pass":
        with self._open_handle() as handle:
            self._library.reader_start(handle, options, sequence_length)
        return self

    @contextlib.contextmanager
    def _open_handle(self) -> Iterator[int]:
        if self._process != os.getpid():
            raise RuntimeError(_native.FORKED)
        with self._lock:
            try:
                self._users += 1
                if (handle := self._handle) is None:
                    raise ValueError(f"The reader of {self._source} is closed")
                yield handle
            finally:
                self._users -= 1
                self._free_if_closed()

    def _free_if_closed(self) -> None:
        # A signal handler can close the pass on the thread that is using it, and gets the lock.
        if not self._users and (handle := self.__dict__.pop("_closed_handle", None)):
            self._library.reader_close(handle)

    def _wait(self, function: Callable[..., int], *arguments: Any) -> None:
        result: int = Result.WAITING
        while result == Result.WAITING and not self._ended:
            with self._open_handle() as handle:
                result = function(handle, _WAIT_MS, *arguments)
                self._library.reader_get_info(handle, self.info)
                if result == Result.FAILED:
                    cause = _native.text(self._library.reader_get_error(handle))
                    self.close()
                    raise _files.error_for(self._source, cause)
                if result == Result.ENDED:
                    self._ended = True
                    self.close()

    def __iter__(self) -> "_Pass":
        return self

    def __next__(self) -> Sequence:
        tensor = ctypes.c_void_p()
        try:
            self._wait(self._library.reader_next, ctypes.byref(tensor))
        except BaseException:
            if tensor.value:
                self._library.tensor_release(tensor)
            raise
        if not tensor.value:
            raise StopIteration
        return Sequence(self._library, tensor.value, self.info.origin)

    def close(self) -> None:
        # Taking the handle first stops a waiting thread from taking the lock again and again.
        handle = self.__dict__.pop("_handle", None)
        if handle is not None and self._process == os.getpid():
            with self._lock:
                self._closed_handle = handle
                self._free_if_closed()

    def __del__(self) -> None:
        self.close()


def _close_all(passes: Iterable[_Pass]) -> None:
    for each in list(passes):
        each.close()


_all_passes: "weakref.WeakSet[_Pass]" = weakref.WeakSet()
_native.exit_handlers.append(lambda: _close_all(_all_passes))


def _is_description(source: object) -> bool:
    if not isinstance(source, str) or os.path.lexists(source):
        return False
    first = re.match(r"\s*([\w-]+)(\s*!|\s+[\w:-]+\s*=|$)", source, re.ASCII)
    return bool(first and _native.library().reader_has_element(first[1].encode()))


class VideoReader:
    """Reads a video as sequences of frames. Each iteration reads it from the start.

    Args:
        source: A path, or a GStreamer pipeline description that ends in raw video.
        size: (width, height), after any rotation. A side of None keeps the shape.
        sequence_length: The frames in a sequence. The last one can be shorter.
        method: How pixels are interpolated.
        antialias: Whether bilinear and bicubic follow PyTorch's antialias=True, or else OpenCV.
        letterbox: Keep the picture's shape, and fill the rest with `border_color`.
        dtype: uint8, float16 or float32, as a name or a type of PyTorch or NumPy. Floats run from
            0 to 1. The default is uint8, or float32 with `mean` or `std`.
        mean, std: One number, or one for each channel in the tensor's order.
        every: Take every n-th frame, beginning with the first.
        start, end: Take the frames whose time in seconds is at least `start` and below `end`.
        device: "cpu", "cuda", "cuda:N", N or a torch.device. The default is PyTorch's current GPU,
            or the CPU if there is no GPU.
        parallel: Decode a long H.264 or H.265 file on several decoders, with more memory. By
            default only read_all() does, on a GPU and where it pays.

    Raises:
        VideoError: The video cannot be read. Iterating raises it too.
        OSError: The file cannot be opened.
    """

    device: str
    source_size: tuple[int, int] | None
    """A file's (width, height), after any rotation."""
    frame_rate: float | None
    duration: float | None
    """Of the whole file, in seconds."""

    def __init__(
        self,
        source: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        size: tuple[int | None, int | None] | None = None,
        sequence_length: int = 1,
        method: Literal["nearest", "bilinear", "bicubic", "area", "lanczos"] = "bilinear",
        antialias: bool = True,
        letterbox: bool = False,
        border_color: tuple[int, int, int] = (0, 0, 0),
        dtype: object = None,
        layout: Literal["nchw", "nhwc", "NCHW", "NHWC"] = "nchw",
        channel_order: Literal["rgb", "bgr", "RGB", "BGR"] = "rgb",
        mean: float | Iterable[float] | None = None,
        std: float | Iterable[float] | None = None,
        every: int = 1,
        start: float = 0,
        end: float | None = None,
        device: object = None,
        parallel: bool | None = None,
    ) -> None:
        self._source = os.fsdecode(source)
        if "\0" in self._source:
            raise ValueError(f"{source!r} has a null character")
        self._length = _options.whole("sequence_length", sequence_length, 1, _options.MAX_LENGTH)
        self._options = _native.Options(
            *_options.span(start, end),
            _options.whole("every", every, 1),
            *_options.sides(size),
            scaler=_options.scaler(method, antialias, letterbox, border_color),
            sink=_options.sink(dtype, layout, channel_order, mean, std),
        )
        self._parallel = parallel
        self._is_description = _is_description(source)
        self._device = _options.device_number(device)
        self._closed = False
        self._passes: weakref.WeakSet[_Pass] = weakref.WeakSet()

        # The first pass is opened now, so that a bad file is refused here.
        self._unstarted = [self._open()]
        info = self._info = self._unstarted[0].info
        self.device = "cpu" if self._device == _options.CPU else f"cuda:{self._device}"
        self.source_size = (info.width, info.height) if info.width else None
        self.frame_rate = info.frame_rate or None
        self.duration = info.duration / 1e9 or None

    def _open(self) -> _Pass:
        opened = _Pass(self._source, self._is_description, self._device)
        self._passes.add(opened)
        return opened

    def _start(self, sequence_length: int) -> _Pass:
        if self._closed:
            raise ValueError(f"The reader of {self._source} is closed")
        try:
            opened = self._unstarted.pop()
        except IndexError:
            opened = self._open()
        self._info = opened.info
        options = _native.Options.from_buffer_copy(self._options)
        if self._parallel is None:
            options.parallel = sequence_length == _WHOLE_CLIP and self._parallel_pays()
        else:
            options.parallel = bool(self._parallel)
        return opened.start(options, sequence_length)

    def _parallel_pays(self) -> bool:
        info, options = self._info, self._options
        end = info.duration if options.end < 0 else min(options.end, info.duration)
        pixels = (end - options.start) / 1e9 * info.frame_rate * info.width * info.height
        return self._device != _options.CPU and bool(pixels >= _PARALLEL_PIXELS)

    @property
    def decoder(self) -> str | None:
        """The GStreamer element that decodes a file, once a sequence has been read."""
        return _native.text(self._info.decoder) or None

    def __iter__(self) -> Iterator[Sequence]:
        return self._start(self._length)

    def read_all(self) -> Sequence:
        """All frames from `start` to `end` as one tensor, whatever `sequence_length` is."""
        with contextlib.closing(self._start(_WHOLE_CLIP)) as sequences:
            whole = next(sequences, None)
            if whole is None:
                raise _files.error_for(self._source, "It has no frame between start and end.")
            if next(sequences, None) is not None:
                raise _files.error_for(
                    self._source, "Its frames change their shape. Give both sides of size."
                )
            return whole

    def close(self) -> None:
        """Ends all iterations. Sequences that were handed out stay valid."""
        self._closed = True
        _close_all(self._passes)

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A VideoReader cannot go to another process. Make it there, from its path.")
