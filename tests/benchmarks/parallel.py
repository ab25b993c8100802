"""The parallel section: one long file through cudaparalleldec, against one decoder."""

import statistics
from functools import partial
from pathlib import Path

from programs import Record, Runs, time_chains
from results import Results
from sections import gain
from workload import Workload, label

# For so many copies of the clip, the least gain of the chain, and the least with start and stop.
JOINED_TARGETS = {40: (5.5, 4.5), 10: (5.5, 4.5), 1: (None, None)}
FULL_HD = (1920, 1080)
PIECE_FRAMES, LONG_COPIES, BASELINE_COPIES = 240, 30, 4
KEY_DISTANCES = (30, 240)
MEGABYTES = (512, 1024)
OVER_ONE = "over one decoder alone"


def _in_a_row(clip: Path, copies: int, decoder: str) -> str:
    """Plays copies one after the other, which saves writing a large file."""
    part = f'filesrc location="{clip}" ! qtdemux ! queue ! join. '
    return f"{part * copies}concat name=join ! h264parse ! {decoder} name=from"


def _whole_seconds(run: Record) -> float:
    return float(run["start_seconds"] + run["seconds"] + run["stop_seconds"])


def _whole_rates(runs: Runs) -> list[float]:
    return runs.each(lambda run: run["frames"] / _whole_seconds(run))


def _whole_gain(runs: Runs, over: Runs) -> list[float]:
    return [statistics.median(_whole_rates(runs)) / statistics.median(_whole_rates(over))]


def _add_rates(results: Results, table: str, row: str, runs: Runs) -> None:
    add = partial(results.add, table, row)
    add("decoders", partial(runs.each, lambda run: run["decoders"]))
    add("fps", runs.fps)
    add("to the first frame, s", partial(runs.each, lambda run: run["start_seconds"]))
    add("stopping, s", partial(runs.each, lambda run: run["stop_seconds"]))


def _measure_clip(work: Workload, results: Results, repeats: int, ours: str) -> None:
    table, stock = "Parallel decoding of the clip", str(work.decoder)
    results.notes[table] = (
        f"The clip is {label(work.size)}. Rates run from the first frame to the last. The other "
        "decoders start partly before it, and delay it. The last column also counts the time to "
        "the first frame and to stop, in a CUDA context that is already there."
    )
    for copies, targets in JOINED_TARGETS.items():
        name = f"{copies} copies" if copies > 1 else "1 copy"
        source = work.parsed(work.joined(work.clip, copies) if copies > 1 else None)
        chain, decoding, alone = time_chains(
            [
                (work.chain(f"{source} ! {ours} name=from"), repeats),
                (work.discarded(f"{source} ! {ours} name=from"), repeats),
                (work.discarded(f"{source} ! {stock} name=from"), max(1, repeats - 1)),
            ],
            "--no-preroll",
        )
        _add_rates(results, table, f"{name}, one decoder alone", alone)
        rows = (("decoding alone", decoding, (None, None)), ("the chain", chain, targets))
        for row, runs, (least, least_whole) in rows:
            _add_rates(results, table, f"{name}, {row}", runs)
            add = partial(results.add, table, f"{name}, {row}")
            add(OVER_ONE, partial(gain, runs, alone), at_least=least)
            whole = partial(_whole_gain, runs, alone)
            add("the same, with start and stop", whole, at_least=least_whole)


def _measure_full_hd(work: Workload, results: Results, repeats: int, ours: str) -> None:
    table = f"Parallel decoding at {label(FULL_HD)}"
    results.notes[table] = (
        f"Decoding alone. The first {PIECE_FRAMES} frames are enlarged, encoded again and joined "
        f"{LONG_COPIES} times; for the one decoder, which has the first row's clip, "
        f"{BASELINE_COPIES} times. max-memory is the default unless it is given."
    )
    usual = work.enlarged(FULL_HD, PIECE_FRAMES)
    cases = {"a key frame every 60": (usual, ours, repeats)}
    for distance in KEY_DISTANCES:
        clip = work.enlarged(FULL_HD, PIECE_FRAMES, distance)
        cases[f"every {distance}"] = (clip, ours, 1)
    for megabytes in MEGABYTES:
        decoder = f"{ours} max-memory={megabytes << 20}"
        cases[f"every 60, max-memory of {megabytes} MiB"] = (usual, decoder, 1)

    baseline = work.discarded(_in_a_row(usual, BASELINE_COPIES, str(work.decoder)))
    alone, *all_runs = time_chains(
        [(baseline, max(1, repeats - 1))]
        + [
            (work.discarded(_in_a_row(clip, LONG_COPIES, decoder)), turns)
            for clip, decoder, turns in cases.values()
        ],
        "--no-preroll",
    )
    for index, (row, runs) in enumerate(zip(cases, all_runs, strict=True)):
        _add_rates(results, table, row, runs)
        target = 5 if index == 0 else None
        results.add(table, row, OVER_ONE, partial(gain, runs, alone), at_least=target)
        results.add(table, row, "fps with start and stop", partial(_whole_rates, runs))
    _add_rates(results, table, "one decoder", alone)


def measure(work: Workload, results: Results, repeats: int) -> None:
    ours = f"cudaparalleldec decoder={work.decoder}"
    _measure_clip(work, results, repeats, ours)
    _measure_full_hd(work, results, repeats, ours)
