"""The cases of the resize section. It prints a line of JSON for each.

    resizing_cases.py DEVICE REPEATS WxH:WxH:METHOD:ANTIALIAS... call:NAME...

With "cpu" as the device, which is for testing this program, the wall clock times everything.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cudamotion
import torch_peer
from torch_peer import torch

CALLS = 100  # too few to fill a stream's queue
LIST = 16


def wall_times(frames: Any, call: Callable[[Any], object], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats + 1):
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call(next(frames))
        times.append((time.perf_counter() - start) * 1e6 / CALLS)
    return times[1:]


def compare(case: str, device: str, repeats: int) -> dict[str, list[float]]:
    source, target, method, antialias = case.split(":")
    width, height = map(int, source.split("x"))
    size = tuple(map(int, target.split("x")))
    options: dict[str, Any] = {"antialias": antialias == "1"}
    theirs = partial(torch.nn.functional.interpolate, size=size[::-1], mode=method, **options)
    options |= {"size": size, "method": method}

    def packed(frame: Any) -> object:
        return cudamotion.resize(frame.permute(0, 2, 3, 1), layout="nhwc", **options)

    timed = wall_times if device == "cpu" else torch_peer.samples
    layouts = torch_peer.inputs(width, height, device)
    torch_times = [timed(frames, theirs, repeats) for frames in layouts]
    return {
        "planar": timed(layouts[0], partial(cudamotion.resize, **options), repeats),
        "packed": timed(layouts[1], packed, repeats),
        "torch": torch_peer.faster(torch_times),
        "torch_planar": torch_times[0],
    }


def cost(name: str, device: str, repeats: int) -> list[float]:
    image = torch.rand(1, 3, 64, 64, device=device)
    crops = [image[..., :rows, :columns] for rows in range(8, 64) for columns in range(8, 64)]
    resize = partial(cudamotion.resize, size=(32, 32))
    cases: dict[str, tuple[list[Any], Callable[[Any], object]]] = {
        "one": ([image], resize),
        "converted": ([image], lambda frame: torch.from_dlpack(resize(frame))),
        "list": ([crops[:LIST]], resize),
        "new": ([crops[i : i + LIST] for i in range(len(crops) - LIST)], resize),
        "torch": ([image], partial(torch.nn.functional.interpolate, size=32, mode="bilinear")),
    }
    frames, call = cases[name]
    return wall_times(itertools.cycle(frames), call, repeats)


def main() -> None:
    device, repeats = sys.argv[1], int(sys.argv[2])
    for case in sys.argv[3:]:
        record: dict[str, Any]
        if device == "cuda" and not torch.cuda.is_available():
            record = {"no_cuda": True}
        elif case.startswith("call:"):
            record = {"us": cost(case.removeprefix("call:"), device, repeats)}
        else:
            record = compare(case, device, repeats)
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
