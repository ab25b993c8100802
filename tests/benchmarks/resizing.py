"""The resize section: cudamotion.resize beside PyTorch's interpolate, and Python's cost a call."""

import importlib.util
import statistics
import sys
from functools import partial
from pathlib import Path

from programs import Outcome, checked, run_batch
from results import Results
from sections import microseconds
from workload import Size, label

SIZES = [(800, 600), (1920, 1080), (4096, 2160), (8192, 5120)]
# For each column the method, antialias, and how many times as fast as PyTorch it is to be.
FILTERS = {
    "bilinear": ("bilinear", 0, 1),
    "bicubic": ("bicubic", 0, 2),
    "bilinear AA": ("bilinear", 1, 2),
    "area": ("area", 0, 10),
}
CALLS = "Python's cost for a resize, us"
CALL_CASES = {
    "one tensor": "call:one",
    "with torch.from_dlpack of the result": "call:converted",
    "a list of 16": "call:list",
    "a list of 16, of new sizes each time": "call:new",
    "PyTorch's interpolate": "call:torch",
}


def _times(outcome: Outcome, key: str) -> list[float]:
    return list(checked(outcome)[key])


def _gain(outcome: Outcome) -> list[float]:
    """The faster layout counts on both sides."""
    ours = min(_times(outcome, "planar"), _times(outcome, "packed"), key=statistics.median)
    theirs = _times(outcome, "torch")
    return [statistics.median(theirs) / time for time in ours] if theirs else []


def measure(results: Results, repeats: int, device: str = "cuda", size: Size = (608, 608)) -> None:
    if not importlib.util.find_spec("torch"):
        results.left_out.append("resize: needs PyTorch")
        return
    cases = {
        (label(source), column): f"{label(source)}:{label(size)}:{method}:{antialias}"
        for source in SIZES
        for column, (method, antialias, _) in FILTERS.items()
    }
    command = [sys.executable, str(Path(__file__).with_name("resizing_cases.py"))]
    outcomes = run_batch([*command, device, str(repeats)], [*cases.values(), *CALL_CASES.values()])
    if isinstance(outcomes[0], dict) and outcomes[0].get("no_cuda"):
        results.left_out.append("resize: needs a PyTorch with CUDA")
        return

    gains = "resize, times as fast as PyTorch"
    tables = {
        f"resize to {label(size)}, float32 RGB, us": "planar",
        "The same in channels_last, us": "packed",
        "PyTorch in its faster layout, us": "torch",
        "PyTorch in its default layout, us": "torch_planar",
    }
    results.notes[gains] = "The faster layout counts on both sides. Inputs rotate through memory."
    for (row, column), outcome in zip(cases, outcomes, strict=False):
        results.add(gains, row, column, partial(_gain, outcome), at_least=FILTERS[column][2])
        for table, key in tables.items():
            results.add(table, row, column, partial(_times, outcome, key))
    results.notes[CALLS] = "The time until a call returns, with pictures that keep no GPU busy."
    for row, outcome in zip(CALL_CASES, outcomes[len(cases) :], strict=True):
        results.add(CALLS, row, "a call", partial(microseconds, outcome))
