"""The training section: chosen frames of many clips, beside TorchCodec, PyNvVideoCodec and PyAV."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from reader import Batch, Case, Report
from results import Results
from workload import Workload, label

LONG_SIZE, LONG_FRAMES = (1920, 1080), 1500
SHORT_SIZE, SHORT_FRAMES = (1280, 720), 300
SOFTWARE_FRAMES = 60
KEY_INTERVAL, CRF = 250, 25
THREADS = 7
# How often a case reads each of the short clips, of which there is one for each thread.
ROUNDS = 6
WINDOW = {"frames": 16, "every": 4}
PEERS = {
    "TorchCodec": "torchcodec",
    "PyNvVideoCodec": "pynvvideocodec",
    "PyNvVideoCodec, reconfigured": "pynvvideocodec_reconfigured",
}


def _over(ours: Case, peers: list[Case], name: str) -> list[float]:
    best = max(statistics.median(peer.values(name)) for peer in peers)
    return [value / best for value in ours.values(name)]


def _plan_on_gpu(
    long: Path, short: list[Path], batch: Batch, results: Results, repeats: int
) -> Report:
    many = {"paths": short * ROUNDS, "size": (224, 224), "threads": THREADS}
    one = {"paths": [long], "size": (608, 608), "threads": 1}
    works: list[tuple[str, float, dict[str, Any]]] = [
        ("8 frames spread over each short clip, clips/s", 1.8, {**many, "frames": 8}),
        ("a window of 16 frames, every fourth, clips/s", 1.5, {**many, **WINDOW}),
        ("32 frames of the long file, frames/s", 6, {**one, "frames": 32}),
        ("all frames of the long file, frames/s", 4, {**one, "frames": LONG_FRAMES}),
    ]
    planned = []
    for row, target, work in works:
        ways = {"VideoReader": "ours"} | ({"read_batch": "batch"} if work["threads"] > 1 else {})
        cases = {
            column: batch.add("sample", reader=reader, repeats_within=repeats, **work)
            for column, reader in (ways | PEERS).items()
            if work["threads"] > 1 or "reconfigured" not in column
        }
        planned.append((row, target, "clips" if work["threads"] > 1 else "frames", cases))

    def report() -> None:
        table = "Chosen frames into PyTorch"
        results.notes[table] = (
            f"Short clips have {SHORT_FRAMES} frames of {label(SHORT_SIZE)}, and are read to "
            f"224x224 on {THREADS} threads, or by one call of read_batch. The long file has "
            f"{LONG_FRAMES:,} of {label(LONG_SIZE)}, and is read to 608x608. Times include opening."
        )
        for row, target, unit, cases in planned:
            peers = [case for name, case in cases.items() if name in PEERS and not case.is_missing]
            for name, case in cases.items():
                if not case.is_missing:
                    results.add(table, row, name, partial(case.values, unit))
                if peers and name not in PEERS:
                    ratio = partial(_over, case, peers, unit)
                    results.add(table, row, f"{name} over the fastest peer", ratio, at_least=target)
        missing = [name for name, case in planned[0][3].items() if case.is_missing]
        results.left_out += [f"training: {name} does not import" for name in missing]

    return report


def _plan_in_software(clip: Path, batch: Batch, results: Results, repeats: int) -> Report:
    sizes = {"full size": (None, 2), "to 224x224": ((224, 224), 1)}
    cases = {
        row: batch.add("software", path=clip, size=size, repeats_within=3 * repeats)
        for row, (size, _) in sizes.items()
    }

    def report() -> None:
        table = f"{SOFTWARE_FRAMES} frames of {label(SHORT_SIZE)} without a GPU, CPU ms"
        for row, case in cases.items():
            if case.is_missing:
                results.left_out.append(f"training: {row} in software needs PyAV and avdec_h264")
                continue
            for name in ("VideoReader", "PyAV"):
                results.add(table, row, name, partial(case.values, name))
            results.add(table, row, "over PyAV", partial(case.values, "ratio"), sizes[row][1])

    return report


def measure(work: Workload, results: Results, repeats: int) -> None:
    wanted = [(LONG_SIZE, LONG_FRAMES, 0), (SHORT_SIZE, SOFTWARE_FRAMES, 0)]
    wanted += [(SHORT_SIZE, SHORT_FRAMES, 70 * number) for number in range(THREADS)]
    make = partial(work.looped, crf=CRF, key_interval=KEY_INTERVAL)
    _ = work.size, work.nv12_file  # before the threads would each work them out
    with ThreadPoolExecutor(3) as pool:
        long, shortest, *short = pool.map(lambda clip: make(*clip), wanted)
    batch = Batch("training_cases.py")
    reports = [
        _plan_on_gpu(long, short, batch, results, repeats),
        _plan_in_software(shortest, batch, results, repeats),
    ]
    batch.run()
    for report in reports:
        report()
