"""The extension module. Lists of numbers are the bytes of array("I"), and of times array("q")."""

from collections.abc import Callable
from typing import NewType

Video = NewType("Video", object)
Cursor = NewType("Cursor", object)
Pool = NewType("Pool", object)
Tensor = NewType("Tensor", object)
ResizePlan = NewType("ResizePlan", object)
Result = NewType("Result", object)
Job = NewType("Job", object)
Form = tuple[tuple[int, int, int], tuple[int, ...], tuple[int, ...]]
_Look = tuple[object, ...]  # _looks.Look.native

version: str

class Error(Exception):
    """Its arguments are the cause, and whether that lies with the machine and not the video."""

def init(plugin: bytes, /) -> None:
    """Starts GStreamer and no thread, and loads that file unless the plugin is known."""

def begin_work() -> None:
    """From now on a forked child frees nothing, as it lacks the threads and the CUDA context."""

def abandon() -> None:
    """Likewise in this process, which is about to end."""

def has_element(name: str, /) -> bool: ...
def open_gpu(device: int, /) -> None: ...
def count_engines(device: int, /) -> int: ...
def seconds_to_decode(frames: int, pixels: int, /) -> float: ...
def release_decoders() -> None: ...
def open_video(
    source: int | bytes | Callable[[int, int], bytes | str],
    size: int,
    stream: int,
    is_wanted: Callable[[], bool],
    /,
) -> Video:
    """Takes a file descriptor. A function gets a place and a count, and fails with a text.

    It asks `is_wanted` now and then, and fails if that says no.
    """

def describe_video(
    video: Video, /
) -> tuple[bytes, bytes, int, float, tuple[int, int], str, int, int, int]:
    """Times, key frames, duration, rate, stored size, codec, depth, orientation and streams."""

def group_frames(video: Video, frames: bytes, /) -> bytes:
    """For each stretch of rising frames that starts at one entry: its frames, and its packets."""

def read_video(video: Video, frames: bytes, device: int, parallel: bool, threads: int, /) -> Cursor:
    """Decoding starts with the first peek."""

def read_description(text: bytes, start: int, end: int, every: int, device: int, /) -> Cursor: ...
def peek(cursor: Cursor, /) -> tuple[int, int, int, int, bool, int] | None:
    """Waits for the next frame, and gives its _looks.Picture."""

def write(cursor: Cursor, look: _Look, tensor: Tensor, slots: bytes, /) -> bytes:
    """Fills slots while the frames are like the next one, and gives their times."""

def decoder_of(cursor: Cursor, /) -> tuple[str | None, bool]:
    """Its name, and whether it was a kept one."""

def close(cursor: Cursor, /) -> None: ...
def new_pool(device: int, look: _Look, frames: int, recycles: bool, /) -> Pool: ...
def take_tensor(pool: Pool, /) -> Tensor: ...
def copy_frames(source: Tensor, first: int, target: Tensor, place: int, count: int, /) -> None: ...
def copy_to_host(tensor: Tensor, frames: int, address: int, /) -> None: ...
def use_on_stream(tensor: Tensor, stream: int, /) -> None: ...
def export(tensor: Tensor, rows: int, frames: int, versioned: bool, is_copy: bool, /) -> object:
    """A DLPack capsule. With -1 rows it has no such dimension."""

# The rest needs no init(), and raises Python's own errors.

def describe_tensor(capsule: object, /) -> Form:
    """DLPack's type, the shape, and the strides if it has any. The capsule stays unused."""

def plan_resize(
    device: int, settings: tuple[object, ...], runs: list[object], shape: tuple[int, ...], /
) -> ResizePlan:
    """Takes the fields of CmResizeSettings and CmResizeRun, which have to be valid."""

def resize(plan: ResizePlan, capsules: list[object], stream: int, /) -> tuple[Result, Job | None]:
    """On a GPU there is a job. It holds the plan and the capsules, and dropping it waits."""

def is_done(job: Job, /) -> bool: ...
def share_result(result: Result, stream: int, /) -> None:
    """Has the stream wait for the result, and the reuse of its memory for the stream."""

def read_result(result: Result, address: int, /) -> None: ...
def copy_result(result: Result, to_host: bool, /) -> Result: ...
def export_result(result: Result, versioned: bool, is_copy: bool, /) -> object: ...
