"""Times ways to read video into tensors, and prints a line of JSON for each case.

    reader_cases.py CASE...

A case is a JSON object. `run` names a function, and the rest are its arguments.
Each is also summed up on standard error as it ends.
"""

import ctypes
import faulthandler
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "pipelines/python"))
import cudamotion

SIZE = (608, 608)
PATIENCE_SECONDS = 30
ALL_CORES = os.sched_getaffinity(0)
Record = dict[str, Any]


@cache
def cuda_torch() -> Any:
    """PyTorch with its context made, or None."""
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None
    torch.zeros(1, device="cuda").item()
    return torch


def as_tensor(sequence: cudamotion.Sequence) -> Any:
    return cuda_torch().from_dlpack(sequence) if cuda_torch() else sequence


def ours(path: str, length: int, parallel: bool | None = False) -> Iterator[Any]:
    options: Record = {"size": SIZE, "method": "area", "device": "cuda", "parallel": parallel}
    if length == 0:
        yield as_tensor(cudamotion.VideoReader(path, **options).read_all())
    else:
        yield from map(as_tensor, cudamotion.VideoReader(path, sequence_length=length, **options))


def opencv(path: str, length: int, method: str = "area", cores: int = 0) -> Iterator[Any]:
    """NHWC and BGR, which spares it a conversion."""
    use_cores(set(sorted(ALL_CORES)[:cores]) if cores else ALL_CORES)
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, cv2.getNumThreads()])
    flag = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR}[method]
    room = length or int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    frames = np.empty((room, *SIZE[::-1], 3), np.uint8)
    picture, count = None, room
    try:
        while count == room:
            count = 0
            while count < room and capture.grab():
                picture = capture.retrieve(picture)[1]
                cv2.resize(picture, SIZE, frames[count], interpolation=flag)
                count += 1
            if count:
                torch = cuda_torch()
                yield torch.from_numpy(frames[:count]).cuda() if torch else frames[:count]
    finally:
        capture.release()
        use_cores(ALL_CORES)


def use_cores(cores: set[int]) -> None:
    """For this thread, and the decoder's threads that it starts."""
    os.sched_setaffinity(0, cores)
    cv2.setNumThreads(len(cores))


class Missing(Exception):
    pass


def peer(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except Exception as error:  # TorchCodec raises RuntimeError without FFmpeg
        raise Missing(name) from error


def resized(frames: Any, size: tuple[int, int] = SIZE) -> Any:
    """The cheapest filter of PyTorch's, for the peers that do not resize."""
    return cuda_torch().nn.functional.interpolate(frames.half(), size[::-1], mode="bilinear").byte()


def torchcodec(path: str, length: int) -> Iterator[Any]:
    decoders = peer("torchcodec.decoders")
    decoder = decoders.VideoDecoder(path, device="cuda", seek_mode="approximate")
    for start in range(0, len(decoder), length):
        yield resized(decoder[start : start + length])


def pynvvideocodec(path: str, length: int) -> Iterator[Any]:
    codec, torch = peer("PyNvVideoCodec"), cuda_torch()
    decoder = codec.SimpleDecoder(
        path, use_device_memory=True, output_color_type=codec.OutputColorType.RGBP
    )
    for start in range(0, len(decoder), length):
        frames = decoder.get_batch_frames(min(length, len(decoder) - start))
        yield resized(torch.stack([torch.from_dlpack(frame) for frame in frames]))


def dali(path: str, length: int) -> Iterator[Any]:
    library = peer("nvidia.dali")
    pipeline = library.Pipeline(batch_size=1, num_threads=2, device_id=0)
    with pipeline:
        video = library.fn.readers.video_resize(
            device="gpu", filenames=[path], sequence_length=length, size=SIZE[::-1], name="video"
        )
        pipeline.set_outputs(video)
    pipeline.build()
    for _ in range(pipeline.epoch_size("video")):
        pipeline.run()
        yield range(length)


READERS: dict[str, Callable[..., Iterator[Any]]] = {
    reader.__name__: reader for reader in (ours, opencv, torchcodec, pynvvideocodec, dali)
}


def read(reader: str, most: int = 0, cold: bool = False, **options: Any) -> Record:
    """Reads a clip, or its first `most` frames. `rate` leaves out the wait for the first tensor."""
    torch = cuda_torch()
    if cold:
        cudamotion.release_decoders()
    start, cpu = time.perf_counter(), time.process_time()
    frames, first_frames, first = 0, 0, start
    for tensor in READERS[reader](**options):
        frames += len(tensor)
        if not first_frames:
            first_frames, first = frames, time.perf_counter()
        if 0 < most <= frames:
            break
    if torch:
        torch.cuda.synchronize()
    end, cpu = time.perf_counter(), time.process_time() - cpu
    if options.get("parallel"):
        cudamotion.release_decoders()  # or the next case would share the GPU with their take-down
    return {
        "into_pytorch": torch is not None,
        "frames": frames,
        "seconds": end - start,
        "first_seconds": first - start,
        "cpu_seconds": cpu,
        "rate": (frames - first_frames) / (end - first),
    }


def first_tensors(paths: list[str], length: int, cold: bool = False) -> Record:
    """Opens one clip after the other and leaves each at its first tensor. Times are in ms."""
    cuda_torch()
    phases: dict[str, list[float]] = {}
    for path in paths:
        if cold:
            cudamotion.release_decoders()
        start = time.perf_counter()
        reader = cudamotion.VideoReader(
            path, size=SIZE, sequence_length=length, method="area", device="cuda"
        )
        opened = time.perf_counter()
        sequences = iter(reader)
        tensor = as_tensor(next(sequences))
        pulled = time.perf_counter()
        del tensor
        reader.close()
        for name, value in {
            "first tensor": 1e3 * (pulled - start),
            "opening the file": 1e3 * (opened - start),
            "closing": 1e3 * (time.perf_counter() - pulled),
        }.items():
            phases.setdefault(name, []).append(value)
    return phases


def _used_gpu_bytes() -> int:
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    if (
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or cuda.cuCtxPushCurrent_v2(context)
        or cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        or cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
        or cuda.cuDevicePrimaryCtxRelease_v2(0)
    ):
        raise RuntimeError("the driver did not tell its free memory")
    return total.value - free.value


def memory(path: str, length: int, most: int) -> Record:
    """The most in use over that of the context, with a consumer that is slow now and then."""
    cuda_torch()
    next(ours(path, 1))
    cudamotion.release_decoders()
    before, peak = _used_gpu_bytes(), 0
    for index, _tensor in enumerate(ours(path, length)):
        if index in (1, 2):
            time.sleep(0.15)
        peak = max(peak, _used_gpu_bytes() - before)
        if index * length >= most:
            break
    return {"gpu_bytes": peak}


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_brief(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ",".join(dict.fromkeys(map(_brief, value)))
    if isinstance(value, str) and value.endswith(".mp4"):
        return Path(value).stem
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def main(*functions: Callable[..., Record]) -> None:
    by_name = {function.__name__: function for function in functions}
    for case in map(json.loads, sys.argv[1:]):
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
        name, start = _brief(case), time.perf_counter()
        try:
            record = by_name[case.pop("run")](**case)
        except Missing as error:
            record = {"missing": str(error)}
        except Exception as error:
            record = {"error": repr(error)}
        print(json.dumps(record), flush=True)
        print(f"{time.perf_counter() - start:5.1f} s  {name}: {_brief(record)}", file=sys.stderr)


if __name__ == "__main__":
    main(read, first_tensors, memory)
