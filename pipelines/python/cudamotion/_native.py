"""Finds and loads the library of native/reader.h. ctypes lets go of the GIL for each call."""

import atexit
import ctypes
import os
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any

LIBRARY = "libcudamotion-reader.so"
PLUGIN = "libgstcudamotion.so"
FORKED = (
    "cudamotion cannot be used in a process that was forked after its parent had used it, as "
    "neither CUDA nor GStreamer's threads survive a fork. Start the process with spawn or "
    'forkserver: DataLoader(..., multiprocessing_context="spawn").'
)


class VideoError(OSError):
    """A video cannot be read. The message names it and gives the cause."""


class Result(IntEnum):
    OK = 0
    WAITING = 1
    ENDED = 2
    FAILED = 3


class Options(ctypes.Structure):
    _fields_ = (
        ("start", c_int64),
        ("end", c_int64),
        ("every", c_int),
        ("width", c_int),
        ("height", c_int),
        ("parallel", c_int),
        ("scaler", c_char_p),
        ("sink", c_char_p),
    )


class Info(ctypes.Structure):
    _fields_ = (
        ("width", c_int),
        ("height", c_int),
        ("frame_rate", c_double),
        ("duration", c_int64),
        ("origin", c_int64),
        ("decoder", c_char * 64),
        ("decoder_was_kept", c_int),
        ("built_us", c_int64),
        ("decoded_us", c_int64),
    )


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Tensor(ctypes.Structure):
    """The start of CudaMotionTensor."""

    _fields_ = (
        ("dl", DLTensor),
        ("rest_of_managed", c_void_p * 2),
        ("start_of_versioned", ctypes.c_uint64 * 4),
        ("versioned_dl", DLTensor),
        ("struct_size", c_size_t),
        ("pts", POINTER(ctypes.c_uint64)),
        ("stream_time", POINTER(ctypes.c_uint64)),
    )


# The type of each function's result, and then those of its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "reader_init": (c_char_p, c_char_p),
    "reader_has_element": (c_int, c_char_p),
    "reader_check_gpu": (c_char_p, c_int),
    "reader_new": (c_void_p, c_char_p, c_int, c_int),
    "reader_wait_until_open": (c_int, c_void_p, c_int),
    "reader_start": (None, c_void_p, POINTER(Options), c_int),
    "reader_next": (c_int, c_void_p, c_int, POINTER(c_void_p)),
    "reader_get_info": (None, c_void_p, POINTER(Info)),
    "reader_get_error": (c_char_p, c_void_p),
    "reader_close": (None, c_void_p),
    "reader_release_decoders": (None,),
    "tensor_release": (None, c_void_p),
    "tensor_use_on_stream": (None, c_void_p, c_void_p),
    "tensors_abandon": (None,),
    "tensor_export": (c_void_p, c_void_p, c_int),
    "tensor_copy_to_host": (c_char_p, c_void_p, c_void_p, c_size_t),
    "tensor_set_capsule_functions": (None, c_void_p, c_void_p),
    "tensor_capsule_name": (c_void_p, c_int),
}

_lock = threading.Lock()
_library: ctypes.CDLL | None = None
_started_in: int | None = None

# Run at exit, before the decoders are freed.
exit_handlers: list[Callable[[], None]] = []


def _find_files() -> tuple[Path, Path]:
    """The library and the plugin: installed with this package, or else in a build folder."""
    here = Path(__file__).resolve().parent
    if (here / LIBRARY).exists():
        return here / LIBRARY, here.parents[2] / "gstreamer-1.0" / PLUGIN
    build = Path(os.environ.get("CUDAMOTION_BUILD") or here.parents[2] / ".build").resolve()
    library = build / "pipelines/python" / LIBRARY
    if not library.exists():
        raise RuntimeError(
            f"{library} is missing. Build it with `pipelines/with-plugin true`, or set "
            "CUDAMOTION_BUILD to the build folder."
        )
    return library, build / "gst" / PLUGIN


def _load() -> ctypes.CDLL:
    path, plugin = _find_files()
    loaded = ctypes.CDLL(str(path))
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    if problem := loaded.reader_init(os.fsencode(plugin)):
        raise RuntimeError(f"GStreamer or the cudamotion plugin did not start: {text(problem)}")
    api = ctypes.pythonapi
    loaded.tensor_set_capsule_functions(api.PyCapsule_IsValid, api.PyCapsule_GetPointer)
    atexit.register(_shut_down, loaded)
    return loaded


def _shut_down(loaded: ctypes.CDLL) -> None:
    """No thread of ours may be inside the CUDA driver when that is unloaded."""
    if not is_forked():
        for handler in exit_handlers:
            handler()
        loaded.reader_release_decoders()
    loaded.tensors_abandon()


def is_forked() -> bool:
    return _started_in not in (None, os.getpid())


def library() -> ctypes.CDLL:
    """Nothing starts before the first call, so a process may fork after the import."""
    global _library, _started_in
    if is_forked():
        raise RuntimeError(FORKED)
    _started_in = os.getpid()
    with _lock:
        if _library is None:
            _library = _load()
        return _library


def text(raw: bytes) -> str:
    return " ".join(raw.decode(errors="replace").split())


def release_decoders() -> None:
    """Frees the decoders that are kept for later clips, and what closed readers still hold."""
    if _library is not None and not is_forked():
        _library.reader_release_decoders()
