"""The little of GStreamer that diagnose needs, through ctypes, so that it needs no bindings.

diagnose runs one pipeline and exits, so the references to its elements and pads are not given back.
"""

import ctypes
import re
import shutil
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

STATE_NULL, STATE_PLAYING = 1, 4
MESSAGE_EOS, MESSAGE_ERROR = 1, 2
ITERATOR_OK, ITERATOR_RESYNC = 1, 2
PARSE_FATAL_ERRORS = 1


class PipelineError(Exception):
    """The pipeline could not be built or run."""


class _Error(ctypes.Structure):
    _fields_ = (("domain", c_uint32), ("code", c_int), ("message", c_char_p))


class _Value(ctypes.Structure):
    _fields_ = (("type", c_size_t), ("data", c_uint64 * 2))


class _Message(ctypes.Structure):
    """The start of a GstMessage: a GstMiniObject, and the type."""

    _fields_ = (
        ("gtype", c_size_t),
        ("counts", c_int * 3),
        ("functions", c_void_p * 3),
        ("private_uint", c_uint32),
        ("private_pointer", c_void_p),
        ("type", c_int),
    )


class _Tensor(ctypes.Structure):
    """The start of a CudaMotionTensor, which is a DLManagedTensor."""

    _fields_ = (
        ("dl_tensor", c_uint64 * 6),
        ("manager_ctx", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    )


@cache
def _library() -> ctypes.CDLL:
    """The library of the gst-launch-1.0 on the path, which may not be the system's."""
    name = "libgstreamer-1.0.so.0"
    beside = Path(shutil.which("gst-launch-1.0") or "/").resolve().parent.parent / "lib" / name
    try:
        return ctypes.CDLL(str(beside) if beside.exists() else name)
    except OSError as error:
        raise PipelineError(f"GStreamer could not be loaded: {error}") from error


def _call(name: str, result: Any, *arguments: Any) -> Any:
    """Plain integers among the arguments are pointers."""
    function = _library()[name]
    function.restype = result
    return function(*(c_void_p(item) if isinstance(item, int) else item for item in arguments))


def _take_string(pointer: int | None) -> str:
    text = ctypes.string_at(pointer).decode(errors="replace") if pointer else ""
    _call("g_free", None, pointer)
    return text


def _is_a(instance: int, type_name: str) -> bool:
    gtype = _call("g_type_from_name", c_size_t, type_name.encode())
    return bool(gtype and _call("g_type_check_instance_is_a", c_int, instance, c_size_t(gtype)))


def _objects(iterator: int) -> Iterator[int]:
    value = _Value()
    while True:
        status = _call("gst_iterator_next", c_int, iterator, byref(value))
        if status == ITERATOR_OK:
            yield _call("g_value_dup_object", c_void_p, byref(value))
            _call("g_value_unset", None, byref(value))
        elif status == ITERATOR_RESYNC:
            _call("gst_iterator_resync", None, iterator)
        else:
            _call("gst_iterator_free", None, iterator)
            return


def _drop_tensor(sink: int, _: int | None) -> None:
    tensor, result = POINTER(_Tensor)(), c_int()
    arguments = (b"pull-tensor", c_uint64(0), byref(tensor), byref(result))
    _call("g_signal_emit_by_name", None, sink, *arguments)
    if tensor:
        tensor.contents.deleter(tensor)


_ON_NEW_TENSOR = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)(_drop_tensor)


def _is_tensor_sink(instance: int) -> bool:
    return _is_a(instance, "GstCudaTensorSink")


def _is_in_tensor_sink(instance: int) -> bool:
    parent = _call("gst_object_get_parent", c_void_p, instance)
    return bool(parent) and _is_tensor_sink(parent)


class Element:
    def __init__(self, pointer: int) -> None:
        self.pointer = pointer
        self.name = _take_string(_call("gst_object_get_name", c_void_p, pointer))
        factory = _call("gst_element_get_factory", c_void_p, pointer)
        self.factory = self.klass = self.plugin = ""
        if factory:
            self.factory = _take_string(_call("gst_object_get_name", c_void_p, factory))
            klass = _call("gst_element_factory_get_metadata", c_char_p, factory, b"klass")
            plugin = _call("gst_plugin_feature_get_plugin_name", c_char_p, factory)
            self.klass, self.plugin = (klass or b"").decode(), (plugin or b"").decode()

    def get(self, name: str, kind: Any = c_int) -> int:
        value = kind()
        _call("g_object_get", None, self.pointer, name.encode(), byref(value), None)
        return int(value.value)

    def set(self, name: str, value: str) -> None:
        _call("gst_util_set_object_arg", None, self.pointer, name.encode(), value.encode())

    def get_text(self, name: str) -> str:
        """A property as a pipeline description would spell it."""
        value = _Value()
        _call("g_object_get_property", None, self.pointer, name.encode(), byref(value))
        text = _take_string(_call("gst_value_serialize", c_void_p, byref(value)))
        _call("g_value_unset", None, byref(value))
        return text

    def stats(self) -> dict[str, float]:
        structure = self.get("stats", c_void_p)
        text = _take_string(_call("gst_structure_to_string", c_void_p, structure))
        _call("gst_structure_free", None, structure)
        return {
            key: float(value) for key, value in re.findall(r"([\w-]+)=\(\w+\)([\d.e+-]+)", text)
        }

    def drop_tensors(self) -> None:
        """Stands in for the application of a cudatensorsink, which stalls without one."""
        if _is_tensor_sink(self.pointer):
            arguments = (b"new-tensor", _ON_NEW_TENSOR, None, None, c_int(0))
            _call("g_signal_connect_data", ctypes.c_ulong, self.pointer, *arguments)

    def is_live_source(self) -> bool:
        if not _is_a(self.pointer, "GstBaseSrc"):
            return False
        is_live = ctypes.CDLL("libgstbase-1.0.so.0").gst_base_src_is_live  # loaded by the source
        return bool(is_live(c_void_p(self.pointer)))

    def is_synchronized_sink(self) -> bool:
        is_sink = _is_a(self.pointer, "GstBaseSink") or _is_tensor_sink(self.pointer)
        return is_sink and bool(self.get("sync"))

    def input_frame_rate(self) -> float:
        """What the caps promise, or 0."""
        pad = _call("gst_element_get_static_pad", c_void_p, self.pointer, b"sink")
        caps = _call("gst_pad_get_current_caps", c_void_p, pad) if pad else None
        text = _take_string(_call("gst_caps_to_string", c_void_p, caps)) if caps else ""
        match = re.search(r"[ ,]framerate=\(fraction\)(\d+)/(\d+)", text)
        return int(match[1]) / int(match[2]) if match else 0

    def consumers(self) -> Iterator[int]:
        """The elements that this one's output goes to, through the pads of any bins."""
        for pad in _objects(_call("gst_element_iterate_src_pads", c_void_p, self.pointer)):
            peer = _call("gst_pad_get_peer", c_void_p, pad)
            while peer and _is_a(peer, "GstProxyPad") and not _is_in_tensor_sink(peer):
                other_side = _call("gst_proxy_pad_get_internal", c_void_p, peer)
                peer = other_side and _call("gst_pad_get_peer", c_void_p, other_side)
            if peer and (parent := _call("gst_pad_get_parent_element", c_void_p, peer)):
                yield parent


class Pipeline:
    def __init__(self, description: str) -> None:
        _call("gst_init", None, None, None)
        error = POINTER(_Error)()
        flags = c_int(PARSE_FATAL_ERRORS)
        top = _call(
            "gst_parse_launch_full", c_void_p, description.encode(), None, flags, byref(error)
        )
        if error or not top:
            raise PipelineError(error.contents.message.decode() if error else "it is empty")
        if not _is_a(top, "GstPipeline"):
            lone, top = top, _call("gst_pipeline_new", c_void_p, None)
            _call("gst_bin_add", c_int, top, lone)
        self._pointer = top
        self._bus = _call("gst_element_get_bus", c_void_p, top)

    def element_pointers(self) -> list[int]:
        """Bins stand aside for their children, but for cudatensorsink, which acts as one."""
        everything = _objects(_call("gst_bin_iterate_recurse", c_void_p, self._pointer))
        return [
            pointer
            for pointer in everything
            if _is_tensor_sink(pointer)
            or not (_is_a(pointer, "GstBin") or _is_in_tensor_sink(pointer))
        ]

    def play(self) -> None:
        if not _call("gst_element_set_state", c_int, self._pointer, c_int(STATE_PLAYING)):
            self.wait_for_end(0.1)
            raise PipelineError("the pipeline does not start")

    def ask_to_end(self) -> None:
        _call("gst_element_send_event", c_int, self._pointer, _call("gst_event_new_eos", c_void_p))

    def stop(self) -> None:
        _call("gst_element_set_state", c_int, self._pointer, c_int(STATE_NULL))

    def wait_for_end(self, seconds: float) -> bool:
        """Returns whether the stream has ended, and raises the error of an element."""
        timeout, types = c_uint64(int(seconds * 1e9)), c_int(MESSAGE_EOS | MESSAGE_ERROR)
        message = _call("gst_bus_timed_pop_filtered", c_void_p, self._bus, timeout, types)
        if message and _Message.from_address(message).type == MESSAGE_ERROR:
            error = POINTER(_Error)()
            _call("gst_message_parse_error", None, message, byref(error), None)
            raise PipelineError(error.contents.message.decode(errors="replace"))
        return bool(message)
