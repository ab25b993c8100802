"""Reads video into resized tensors, on an NVIDIA GPU or the CPU. docs/python.md is the manual.

for sequence in cudamotion.VideoReader("clip.mp4", size=(608, 608), sequence_length=25):
    frames = torch.from_dlpack(sequence)
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._batch import Batch, Skipped, read_batch
    from ._loader import ClipLoader
    from ._native import VideoError, release_decoders
    from ._reader import VideoReader
    from ._resize import resize
    from ._resized import Resized
    from ._scan import scan
    from ._sequence import Sequence
    from ._video import VideoInfo, probe

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Each part is imported at its first use."""
        if name == "__version__":
            return _import_module("._native", __name__).extension().version
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_import_module(_HOMES[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, "__version__"})


_HOMES = {
    **dict.fromkeys(["Batch", "Skipped", "read_batch"], "._batch"),
    **dict.fromkeys(["VideoError", "release_decoders"], "._native"),
    **dict.fromkeys(["VideoInfo", "probe"], "._video"),
    "ClipLoader": "._loader",
    "Resized": "._resized",
    "Sequence": "._sequence",
    "VideoReader": "._reader",
    "resize": "._resize",
    "scan": "._scan",
}

__all__ = [
    "Batch",
    "ClipLoader",
    "Resized",
    "Sequence",
    "Skipped",
    "VideoError",
    "VideoInfo",
    "VideoReader",
    "probe",
    "read_batch",
    "release_decoders",
    "resize",
    "scan",
]
