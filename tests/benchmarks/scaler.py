"""The scaler section: every method, size and bit depth, beside the peers with the same filter."""

import importlib.util
import statistics
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from programs import Outcome, checked, has_element, run_batch, time_chains, time_kernels
from results import Results
from sections import microseconds
from workload import GPU_CAPS, SINK, Size, label


class Variant(NamedTuple):
    name: str
    method: int
    antialias: int
    torch_mode: str | None = None
    in_npp: bool = False
    copy_rate_floor: float | None = None

    @property
    def reads_all_input(self) -> bool:
        return bool(self.antialias) or self.name == "area"


VARIANTS = [
    Variant("nearest", 0, 0, "nearest", True),
    Variant("bilinear", 1, 0, "bilinear", True),
    Variant("bicubic", 2, 0, "bicubic", True),
    Variant("lanczos", 4, 0),
    Variant("area", 3, 0, "area", True, 0.7),
    Variant("bilinear AA", 1, 1, "bilinear", False, 0.55),
    Variant("bicubic AA", 2, 1, "bicubic"),
    Variant("lanczos AA", 4, 1),
]
VIDEO_SIZES = [(800, 600), (1280, 720), (1920, 1080), (2560, 1440), (4096, 2160), (5456, 3076)]
VIDEO_SIZES += [(7680, 4320), (8192, 5120)]
SIZES = VIDEO_SIZES + [(512 << step, 512 << step) for step in range(6)]
FORMATS = {8: "BGR", 16: "RGBA64_LE"}
OUTPUT = "608x608"
CLEAR_LEAD_US = 0.5
TORCH = f"PyTorch to {OUTPUT}, float32, us"
PIPELINE = f"Bilinear to {OUTPUT} in a pipeline, RGBA, us a frame"


def our_table(bits: int) -> str:
    return f"Scaling to {OUTPUT}, {bits} bits, us"


def npp_table(bits: int) -> str:
    return f"NPP to {OUTPUT}, {bits} bits, us"


def loses(ours: float, peer: float) -> bool:
    """Under 5 us, a difference within 1 us is a tie."""
    return ours > peer + (1 if peer < 5 else 0)


def _gigabytes_a_second(outcome: Outcome) -> list[float]:
    return [checked(outcome)["bytes"] / time / 1e3 for time in microseconds(outcome)]


def _share_of_copy_rate(outcome: Outcome, copy: Outcome) -> list[float]:
    copy_rate = statistics.median(_gigabytes_a_second(copy))
    return [rate / copy_rate for rate in _gigabytes_a_second(outcome)]


def _measure_ours(results: Results, bits: int, copy: Outcome, repeats: int) -> None:
    form = FORMATS[bits]
    cases = {
        (size, v): f"scale:{form}:{label(size)}:{form}:{OUTPUT}:{v.method}:{v.antialias}"
        for size in SIZES
        for v in VARIANTS
    }
    timed = time_kernels(list(cases.values()), repeats)
    shares = f"Bytes moved over the copy rate, {bits} bits"
    results.notes[our_table(bits)] = f"{form}. AA is antialias=true. Inputs rotate through memory."
    results.notes[shares] = "The other filters skip most of a large input, so they have no share."
    first_frames = []
    for (size, variant), case in cases.items():
        outcome, cell = timed[case], (label(size), variant.name)
        results.add(our_table(bits), *cell, partial(microseconds, outcome))
        if variant.reads_all_input:
            floor = variant.copy_rate_floor if size[0] * size[1] >= 4096 * 2160 else None
            results.add(shares, *cell, partial(_share_of_copy_rate, outcome, copy), at_least=floor)
        if isinstance(outcome, dict) and "first_us" in outcome:
            first_frames.append((outcome["first_us"] / 1e3, ", ".join(cell)))
    if first_frames:
        table, (worst, where) = "First frame at a new size", max(first_frames)
        results.add(table, f"{bits} bits, all", "extra ms", lambda: [ms for ms, _ in first_frames])
        results.add(table, f"{bits} bits, worst ({where})", "extra ms", lambda: [worst], 2)


def _add_peer(results: Results, table: str, cells: dict[tuple[Size, Variant], Outcome]) -> None:
    if all(isinstance(o, dict) and not o.get("us") and "error" not in o for o in cells.values()):
        results.left_out.append(f"{table}: not installed, or it can do none of the cases")
        return
    for (size, variant), outcome in cells.items():
        results.add(table, label(size), variant.name, partial(microseconds, outcome))


def _measure_npp(results: Results, bits: int, repeats: int) -> None:
    cases = {
        (size, variant): f"npp:{FORMATS[bits]}:{label(size)}:{OUTPUT}:{variant.method}"
        for size in SIZES
        for variant in VARIANTS
        if variant.in_npp
    }
    timed = time_kernels(list(cases.values()), repeats)
    results.notes[npp_table(bits)] = "Area is NPP's super sampling. A dash is a case it refuses."
    _add_peer(results, npp_table(bits), {cell: timed[case] for cell, case in cases.items()})


def _measure_torch(results: Results, repeats: int) -> None:
    if not importlib.util.find_spec("torch"):
        results.left_out.append("PyTorch: not installed")
        return
    cells = [(size, variant) for size in SIZES for variant in VARIANTS if variant.torch_mode]
    outcomes = run_batch(
        [sys.executable, str(Path(__file__).with_name("torch_peer.py")), str(repeats)],
        [f"{label(size)}:{OUTPUT}:{v.torch_mode}:{v.antialias}" for size, v in cells],
    )
    results.notes[TORCH] = (
        "The faster of the contiguous and channels_last layouts. Its area is another filter, and "
        "does not count as a peer. A dash is a case it refuses."
    )
    _add_peer(results, TORCH, dict(zip(cells, outcomes, strict=True)))


def _measure_stock(results: Results, repeats: int) -> None:
    if not has_element("cudascale"):
        results.left_out.append("cudascale: not installed")
        return
    width, height = OUTPUT.split("x")
    output = f"{GPU_CAPS},width={width},height={height}"
    columns = {
        "source alone": "",
        "cudadownscale": f"cudadownscale backend=cuda antialias=false ! {output} ! ",
        "cudascale": f"cudascale add-borders=false ! {output} ! ",
    }
    cells = [(size, name) for size in ((800, 600), (1920, 1080), (4096, 2160)) for name in columns]
    chains = [
        "videotestsrc pattern=black num-buffers=8000 ! video/x-raw,format=RGBA,width=32,height=32"
        f" ! cudaupscale backend=cuda width={size[0]} height={size[1]} ! {GPU_CAPS},format=RGBA"
        f" ! identity name=from ! {columns[name]}{SINK}"
        for size, name in cells
    ]
    results.notes[PIPELINE] = "Wall time, with a source that makes each frame on the GPU."
    timed = time_chains([(chain, repeats) for chain in chains])
    for (size, name), runs in zip(cells, timed, strict=True):
        results.add(PIPELINE, label(size), name, runs.us_a_frame)


def compare_with_peers(results: Results) -> None:
    pairs = [
        (f"{label(size)} {v.name}, {bits} bits, {peer}", ours, theirs)
        for bits in FORMATS
        for size in SIZES
        for v in VARIANTS
        for peer, table in (("NPP", npp_table(bits)), ("PyTorch", TORCH))
        if (peer, v.name) != ("PyTorch", "area")
        and (ours := results.find(our_table(bits), label(size), v.name))
        and (theirs := results.find(table, label(size), v.name))
    ]
    pairs += [
        (f"{label(size)} in a pipeline, cudascale", ours, theirs)
        for size in SIZES
        if (ours := results.find(PIPELINE, label(size), "cudadownscale"))
        and (theirs := results.find(PIPELINE, label(size), "cudascale"))
    ]
    if not pairs:
        return
    lost = [pair for pair in pairs if loses(pair[1].median, pair[2].median)]
    row = f"{len(pairs)} comparisons with the same filter"
    results.add("Scaling against peers", row, "peer is faster", lambda: [len(lost)], 0)
    clear = sum(ours.median > theirs.median + CLEAR_LEAD_US for _, ours, theirs in pairs)
    results.add("Scaling against peers", row, f"by over {CLEAR_LEAD_US} us", lambda: [clear], 0)
    for row, mine, peers in lost:
        results.add("Where a peer is faster", row, "ours, us", mine.samples.copy)
        results.add("Where a peer is faster", row, "peer, us", peers.samples.copy)


def measure(results: Results, repeats: int) -> None:
    copy = time_kernels(["copy"], repeats + 2)["copy"]
    results.add("Copy rate", "read plus written", "GB/s", partial(_gigabytes_a_second, copy))
    for bits in FORMATS:
        _measure_ours(results, bits, copy, repeats)
    for bits in FORMATS:
        _measure_npp(results, bits, repeats)
    _measure_torch(results, repeats)
    _measure_stock(results, max(1, repeats - 1))
    compare_with_peers(results)
