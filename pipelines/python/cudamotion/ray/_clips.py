"""A Dataset of clips, from actors that call read_batch()."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy
import pyarrow  # type: ignore[import-untyped, unused-ignore]
import ray
from numpy.typing import NDArray
from ray.data import ActorPoolStrategy, Dataset
from ray.data.extensions import ArrowTensorArray, ArrowVariableShapedTensorArray

from .. import _options
from .._batch import ClipOptions, Clips, read_batch
from .._scan import AnyPath
from .._workers import workers_on
from . import _cluster, _files

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Several for each decoder of the largest cards, so that few engines idle at a batch's end.
_MOST_CLIPS = 32
# The size of Ray's blocks.
_MOST_BYTES = 128 << 20


class _Clip(NamedTuple):
    frames: NDArray[Any]
    indices: Sequence[int] = ()
    timestamps: Sequence[float] = ()
    error: str | None = None


@dataclass
class _Job:
    filesystem: Any
    options: ClipOptions
    on_error: str
    dtype: str
    shape: tuple[int, ...] | None  # of a clip, if the options fix it
    label_type: Any


class ReadClips:
    """An actor. Its process keeps the decoders from one batch to the next."""

    def __init__(self, job: _Job) -> None:
        self._job = job
        self._nothing = numpy.zeros(job.shape or (0, 0, 0, 0), job.dtype)
        self._workers = workers_on(device := _options.device_number(job.options.get("device")))
        if device == _options.CPU:
            # The machine's other cores have actors of their own. One more thread waits for files.
            context: Any = ray.get_runtime_context()
            self._workers.count = math.ceil(context.get_assigned_resources().get("CPU", 1)) + 1

    def __call__(self, block: Any) -> Any:
        paths, labels = zip(*_cluster.task_in(block), strict=True)
        frames, clips = self._read_fixed(paths) if self._job.shape else self._read_varied(paths)
        errors = [clip.error and _cluster.as_text(clip.error) for clip in clips]
        for error in filter(None, errors):
            logging.getLogger("cudamotion").warning("%s", error)
        columns = {
            "path": pyarrow.array(map(_cluster.as_text, paths), pyarrow.string()),
            "frames": frames,
            "indices": pyarrow.array([c.indices for c in clips], pyarrow.list_(pyarrow.int64())),
            "timestamps": pyarrow.array(
                [clip.timestamps for clip in clips], pyarrow.list_(pyarrow.float64())
            ),
            "error": pyarrow.array(errors, pyarrow.string()),
        }
        if self._job.label_type is not None:
            columns["label"] = pyarrow.array(labels, self._job.label_type)
        table = pyarrow.table(columns)
        drops = self._job.on_error == "skip" and any(errors)
        return table.filter(table["error"].is_null()) if drops else table

    def _read(self, paths: Sequence[str]) -> tuple[NDArray[Any], list[_Clip]]:
        """The frames of the good videos, and a clip for each path."""
        batch = read_batch(
            [_files.source_for(path, self._job.filesystem) for path in paths],
            on_error="raise" if self._job.on_error == "raise" else "skip",
            **self._job.options,
        )
        frames = numpy.from_dlpack(batch) if len(batch) and batch.device == "cpu" else batch.numpy()
        good = map(_Clip, frames, batch.indices, batch.timestamps)
        clips = dict(zip(batch.source_indices, good, strict=True))
        clips |= {bad.source_index: _Clip(self._nothing, error=bad.reason) for bad in batch.skipped}
        return frames, [clips[index] for index in range(len(paths))]

    def _read_fixed(self, paths: Sequence[str]) -> tuple[Any, list[_Clip]]:
        frames, clips = self._read(paths)
        if len(frames) < len(clips):
            frames = numpy.stack([clip.frames for clip in clips])
        return ArrowTensorArray.from_numpy(frames), clips

    def _read_varied(self, paths: Sequence[str]) -> tuple[Any, list[_Clip]]:
        with ThreadPoolExecutor(self._workers.count) as threads:
            clips = list(threads.map(lambda path: self._read([path])[1][0], paths))
        return ArrowVariableShapedTensorArray.from_numpy([clip.frames for clip in clips]), clips


def read_clips(
    paths: AnyPath | Iterable[AnyPath],
    *,
    filesystem: Any = None,
    file_extensions: Iterable[str] | None = _files.ENDINGS,
    labels: Iterable[Any] | None = None,
    on_error: Literal["keep", "skip", "raise"] = "keep",
    batch_size: int | None = None,
    concurrency: int | None = None,
    num_gpus: float | None = None,
    worker_options: Mapping[str, Any] | None = None,
    **options: "Unpack[ClipOptions]",
) -> Dataset:
    """A row for each video: `path`, `frames`, `indices`, `timestamps`, `error` and any `label`.

    Args:
        paths: Files and folders, or addresses that Ray Data can read, such as an S3 prefix.
        filesystem: That of the paths, from PyArrow or fsspec.
        file_extensions: Which files of a folder are videos. With None, all are.
        labels: One for each of `paths`. A folder's is that of all its videos.
        on_error: With "keep", a bad video has a row with its `error`, and blank frames.
        batch_size: Videos in a task.
        concurrency: The most actors. Ray adds them while it has room.
        num_gpus: An actor's share of a GPU. By default it follows from the GPU's decoding engines.
        worker_options: Further arguments of map_batches(), such as `resources`.
        options: Those of read_batch(). `num_frames` is needed.
    """
    names = _cluster.names_of(paths)
    checked = Clips(["any"] * len(names), labels, "skip", options)
    on_bad = _options.choice("on_error", on_error, "keep", "skip", "raise")
    device = options.get("device")
    if _options.parse_device(device) not in (None, _options.CPU):
        raise ValueError(f'Ray chooses the GPUs, so device has to be "cpu" or "cuda": {device!r}')
    label_type = None if checked.labels is None else pyarrow.array(checked.labels).type

    look = checked.looks.of_nothing()
    is_fixed = checked.looks.crop or all(_options.sides(options.get("size")))
    shape = (checked.sampling.count, *look.shape)
    fitting = max(_MOST_BYTES // math.prod(shape) // numpy.dtype(look.dtype).itemsize, 1)

    places, filesystem = _files.resolve(names, filesystem)
    videos = [
        (video, label)
        for place, label in zip(places, checked.labels or [None] * len(names), strict=True)
        for video in _files.videos_at(place, filesystem, file_extensions)
    ]
    if not videos:
        raise ValueError("The folders have no videos. With file_extensions=None all files count.")

    backend = "auto" if device is None else str(device)
    placement = _cluster.Placement(backend, batch_size, concurrency, num_gpus, worker_options)
    if not placement.share:
        options["device"] = "cpu"
    batches = placement.batches(videos, min(fitting, _MOST_CLIPS))
    most = min(placement.concurrency or len(batches), len(batches))
    job = _Job(filesystem, options, on_bad, look.dtype, shape if is_fixed else None, label_type)
    return _cluster.dataset_of(batches).map_batches(
        ReadClips,
        fn_constructor_args=(job,),
        batch_size=1,
        batch_format="pyarrow",
        udf_modifying_row_count=True,
        # A pool of a fixed size could hold every CPU, and a later step would wait for ever.
        compute=ActorPoolStrategy(min_size=1, max_size=most),
        **placement.remote_args,
    )
