"""A tensor of frames, and its way into other libraries."""

import ctypes
import math
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_CPU = (1, 0)
_NO_TIME = 2**64 - 1
# DLPack's numbers up to this stand for the default streams, which a tensor always waits for.
_LAST_DEFAULT_STREAM = 2

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Sequence:
    """Frames in one contiguous tensor, for `torch.from_dlpack` and its like, which do not copy.

    The memory lasts while this object or any tensor made from it does.
    """

    shape: tuple[int, ...]
    dtype: str
    device: str
    timestamps: tuple[float, ...]
    """For each frame, in seconds. A file's count from its first frame."""

    def __init__(self, library: ctypes.CDLL, tensor: int, origin: int) -> None:
        """Only a VideoReader makes these. It hands over its reference to `tensor`."""
        self._library, self._tensor = library, tensor
        fields = _native.Tensor.from_address(tensor)
        dl = fields.dl
        self._dl_device: tuple[int, int] = (dl.device_type, dl.device_id)
        self.shape = tuple(dl.shape[: dl.ndim])
        self.dtype = "uint8" if dl.bits == 8 else f"float{dl.bits}"
        self.device = "cpu" if self._dl_device == _CPU else f"cuda:{dl.device_id}"
        self.timestamps = tuple(
            math.nan if time == _NO_TIME else (time - origin) / 1e9
            for time in fields.stream_time[: len(self)]
        )

    def __del__(self) -> None:
        self._library.tensor_release(self._tensor)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<cudamotion.Sequence {self.shape} {self.dtype} on {self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(
            "A Sequence cannot be copied or sent to another process. Use the tensor that "
            "torch.from_dlpack() makes of it, or its numpy()."
        )

    def record_stream(self, stream: Any) -> None:
        """Keeps the memory from reuse until a CUDA stream has done the work that was queued on it.

        `stream` is a torch.cuda.Stream or a handle, and has to last as long as the memory.
        """
        handle = int(getattr(stream, "cuda_stream", stream))
        if handle > _LAST_DEFAULT_STREAM:
            self._library.tensor_use_on_stream(self._tensor, handle)

    def numpy(self) -> "NDArray[Any]":
        """A copy in host memory, from either kind of device."""
        import numpy

        self._refuse_in_a_child()
        array = numpy.empty(self.shape, self.dtype)
        problem = self._library.tensor_copy_to_host(self._tensor, array.ctypes.data, array.nbytes)
        if problem:
            raise RuntimeError(_native.text(problem))
        return array

    def __array__(
        self, dtype: "DTypeLike | None" = None, copy: bool | None = None
    ) -> "NDArray[Any]":
        if copy is False:
            raise ValueError("This makes a copy. On the CPU, numpy.from_dlpack() makes none.")
        return self.numpy().astype(dtype or self.dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._dl_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        self._refuse_in_a_child()
        versioned = max_version is not None and max_version[0] >= 1
        wanted = self._dl_device if dl_device is None else (int(dl_device[0]), dl_device[1])
        if copy or wanted != self._dl_device:
            return self._export_copy(wanted, copy, max_version)
        if stream is not None:
            if wanted == _CPU and stream != -1:
                raise ValueError("A tensor on the CPU takes no stream.")
            # The frames are complete already, so the stream has nothing to wait for.
            self.record_stream(stream)
        return _new_capsule(
            self._library.tensor_export(self._tensor, versioned),
            self._library.tensor_capsule_name(versioned),
            self._library.tensor_destroy_capsule,
        )

    def _export_copy(
        self, wanted: tuple[int, int], copy: bool | None, max_version: tuple[int, int] | None
    ) -> Any:
        if wanted != _CPU or copy is False:
            raise BufferError(
                f"The frames are on {self.device}. They can be shared there or copied to the CPU. "
                "For any other copy, take them as they are and copy that tensor."
            )
        try:
            return self.numpy().__dlpack__(max_version=max_version)
        except TypeError:  # before NumPy 2.1
            return self.numpy().__dlpack__()

    def _refuse_in_a_child(self) -> None:
        if self._dl_device != _CPU and _native.is_forked():
            raise RuntimeError(_native.FORKED)
