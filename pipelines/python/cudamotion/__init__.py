"""Reads video into resized tensors, on an NVIDIA GPU or the CPU. docs/python.md is the manual.

for sequence in cudamotion.VideoReader("clip.mp4", size=(608, 608), sequence_length=25):
    frames = torch.from_dlpack(sequence)
"""

from ._native import VideoError, release_decoders
from ._reader import VideoReader
from ._sequence import Sequence

__all__ = ["Sequence", "VideoError", "VideoReader", "release_decoders"]
