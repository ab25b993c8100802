"""The reader section: cudamotion.VideoReader beside OpenCV and the other readers of video."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from programs import Outcome, Record, Runs, checked, run_batch, time_chains
from results import Failure, Results
from workload import Size, Workload, label

FULL_HD = (1920, 1080)
SHORT_CLIP_SIZES = [(3584, 2240), (1152, 720)]
# At 25 frames a second.
MINUTE, TEN_SECONDS = 1500, 250
KEY_INTERVALS = (5, 250)
LENGTHS = (1, 25)
FRAME_BYTES = 3 * 608 * 608
# The fewest frames to encode before joining copies, and the most that a peer reads for its rate.
PIECE, PEER_FRAMES = 25, 125
# On one core each frame costs the same, so this share of a clip is read and the time multiplied.
ONE_CORE_PARTS = 5
PEERS = {
    "opencv": "OpenCV",
    "torchcodec": "TorchCodec",
    "dali": "DALI",
    "pynvvideocodec": "PyNvVideoCodec",
}


class Batch:
    """Cases that share one process, and with it the import of PyTorch and the CUDA context."""

    def __init__(self, program: str) -> None:
        self.command = [sys.executable, str(Path(__file__).with_name(program))]
        self.cases: list[str] = []
        self.outcomes: list[Outcome] = []

    def add(self, run: str, repeats: int = 1, **arguments: Any) -> "Case":
        first = len(self.cases)
        self.cases += [json.dumps({"run": run, **arguments}, default=str)] * repeats
        return Case(self, slice(first, first + repeats))

    def run(self) -> None:
        self.outcomes = run_batch(self.command, self.cases, talks=True)


class Case:
    def __init__(self, batch: Batch, places: slice) -> None:
        self.batch, self.places = batch, places

    def records(self) -> list[Record]:
        return [checked(outcome) for outcome in self.batch.outcomes[self.places]]

    def values(self, name: str, factor: float = 1) -> list[float]:
        found = [record[name] for record in self.records()]
        return [factor * v for each in found for v in (each if isinstance(each, list) else [each])]

    @property
    def is_missing(self) -> bool:
        return any(isinstance(o, dict) and "missing" in o for o in self.batch.outcomes[self.places])


Report = Callable[[], None]


def _clip(work: Workload, size: Size, frames: int, key_interval: int) -> Path:
    piece = min(max(key_interval, PIECE), frames)
    return work.joined(work.enlarged(size, piece, key_interval), frames // piece)


def _make_clips(work: Workload) -> None:
    """All at once. The workload keeps them."""
    wanted = [(FULL_HD, MINUTE, interval) for interval in KEY_INTERVALS]
    wanted += [(size, TEN_SECONDS, PIECE) for size in SHORT_CLIP_SIZES]
    start = time.monotonic()
    with ThreadPoolExecutor(len(wanted)) as pool:
        list(pool.map(lambda clip: _clip(work, *clip), wanted))
    print(f"{time.monotonic() - start:5.1f} s  making the clips", file=sys.stderr)


def _share(case: Case, alone: Runs) -> list[float]:
    return [rate / statistics.median(alone.fps()) for rate in case.values("rate")]


def _beyond_decoder(case: Case, alone: Runs) -> list[float]:
    decoder = min(alone.gpu_megabytes(), default=0)  # a software decoder has none
    return [used - decoder for used in case.values("gpu_bytes", 1e-6)]


def _plan_minute(work: Workload, batch: Batch, results: Results, repeats: int) -> Report:
    clips = {interval: _clip(work, FULL_HD, MINUTE, interval) for interval in KEY_INTERVALS}
    # The first chain makes the context, whose memory the others then leave out.
    chains = [(work.decoding_alone(1), 1)]
    chains += [(work.decoding_alone(clip=clip), repeats) for clip in clips.values()]
    start = time.monotonic()
    alone = dict(zip(clips, time_chains(chains, warm=False)[1:], strict=True))
    outcomes = [
        each if isinstance(each, Failure) else (each.get("frames"), each.get("seconds"))
        for runs in alone.values()
        for each in runs.outcomes
    ]
    print(
        f"{time.monotonic() - start:5.1f} s  decoding alone (frames, s): {outcomes}",
        file=sys.stderr,
    )
    ours = {
        (interval, length): batch.add("read", repeats, reader="ours", path=clip, length=length)
        for interval, clip in clips.items()
        for length in LENGTHS
    }
    peers = {
        (interval, name): batch.add("read", reader=peer, path=clip, length=25, most=PEER_FRAMES)
        for interval, clip in clips.items()
        for peer, name in PEERS.items()
    }
    parallel = {
        interval: batch.add("read", reader="ours", path=clip, length=25, parallel=True)
        for interval, clip in clips.items()
    }
    longest = KEY_INTERVALS[-1]
    memory = {n: batch.add("memory", path=clips[longest], length=n, most=100) for n in LENGTHS}

    def report() -> None:
        table = f"Reading {MINUTE:,} frames of {label(FULL_HD)}"
        results.notes[table] = (
            "To 608x608 with method=area, into PyTorch. Rates count from the first tensor. The "
            f"peers read {PEER_FRAMES} frames, 25 at a time; those on the GPU resize bilinearly."
        )
        for interval in clips:
            add = partial(results.add, table, f"a key frame in {interval}")
            add("decoding alone, fps", alone[interval].fps)
            for length in LENGTHS:
                case = ours[interval, length]
                add(f"sequences of {length}, fps", partial(case.values, "rate"))
                share = partial(_share, case, alone[interval])
                add(f"sequences of {length}, over decoding alone", share, at_least=0.95)
            add("parallel=True, fps", partial(parallel[interval].values, "rate"))
            for name in PEERS.values():
                if not peers[interval, name].is_missing:
                    add(f"{name}, fps", partial(peers[interval, name].values, "rate"))
        missing = {name for (_, name), case in peers.items() if case.is_missing}
        results.left_out += [f"reader: {name} does not import" for name in sorted(missing)]

        table = "The reader's GPU memory"
        results.notes[table] = "The peak beyond the context, with a consumer that stalls."
        for length, case in memory.items():
            add = partial(results.add, table, f"sequences of {length}")
            add("decoding alone, MB", alone[longest].gpu_megabytes)
            limit = 3 * length * FRAME_BYTES / 1e6 + 64
            add("beyond that, MB", partial(_beyond_decoder, case, alone[longest]), limit)

    return report


def _plan_first_tensors(work: Workload, batch: Batch, results: Results, repeats: int) -> Report:
    large = [_clip(work, FULL_HD, MINUTE, interval) for interval in KEY_INTERVALS]
    mixed = [large[1], work.clip, _clip(work, SHORT_CLIP_SIZES[-1], TEN_SECONDS, PIECE)]
    cases = {"a new decoder": batch.add("first_tensors", paths=large, length=1, cold=True)}
    for row, paths, length in [
        (f"{label(FULL_HD)}, 1 frame", large, 1),
        (f"{label(FULL_HD)}, 25 frames", large, 25),
        ("three sizes in turn, 25 frames", mixed, 25),
    ]:
        cases[row] = batch.add("first_tensors", paths=paths * (repeats + 1), length=length)

    def report() -> None:
        table = "A further clip's first tensor, ms"
        results.notes[table] = "Each clip is opened as soon as the last one was closed."
        for index, (row, case) in enumerate(cases.items()):
            target = 100 if index else None
            results.add(table, row, "first tensor", partial(case.values, "first tensor"), target)
            for phase in ("opening the file", "closing"):
                results.add(table, row, phase, partial(case.values, phase))

    return report


def _whole(case: Case, name: str, parts: int) -> list[float]:
    if set(case.values("frames", parts)) != {TEN_SECONDS}:
        raise Failure(f"it read {case.values('frames')} frames")
    return case.values(name, parts)


def _plan_whole_clips(work: Workload, batch: Batch, results: Results, repeats: int) -> Report:
    part = TEN_SECONDS // ONE_CORE_PARTS
    ways: dict[str, dict[str, Any]] = {
        "read_all(), parallel=False, a new decoder": {"reader": "ours", "cold": True},
        "read_all(), parallel=False": {"reader": "ours"},
        "read_all(), parallel=True": {"reader": "ours", "parallel": True},
        "OpenCV, 1 core": {"reader": "opencv", "cores": 1, "length": part, "most": part},
        "OpenCV, all cores": {"reader": "opencv"},
        "OpenCV with INTER_LINEAR, all cores": {"reader": "opencv", "method": "linear"},
    }
    cases = {}
    for size in SHORT_CLIP_SIZES:
        clip = _clip(work, size, TEN_SECONDS, PIECE)
        for way, options in ways.items():
            cases[size, way] = batch.add("read", repeats, path=clip, **{"length": 0, **options})

    def report() -> None:
        table = f"{TEN_SECONDS} frames to one tensor"
        results.notes[table] = (
            "From the path to 608x608 on the GPU, by area unless named. The CUDA context exists. "
            f"OpenCV's times on 1 core are {ONE_CORE_PARTS} times those of the first {part} frames."
        )
        for (size, way), case in cases.items():
            for name, unit in (("seconds", "s"), ("cpu_seconds", "CPU s")):
                figure = partial(_whole, case, name, ONE_CORE_PARTS if "most" in ways[way] else 1)
                results.add(table, way, f"{label(size)}, {unit}", figure)

    return report


def measure(work: Workload, results: Results, repeats: int) -> None:
    _make_clips(work)
    batch = Batch("reader_cases.py")
    # The first clip of a process also pays for loading GStreamer and the kernels.
    setting = batch.add("read", reader="ours", path=work.clip, length=1, most=2)
    fewer = max(1, repeats - 2)
    reports = [
        _plan_minute(work, batch, results, fewer),
        _plan_first_tensors(work, batch, results, repeats),
        _plan_whole_clips(work, batch, results, fewer),
    ]
    batch.run()
    for report in reports:
        report()
    first = partial(setting.values, "first_seconds", 1e3)
    results.add("A further clip's first tensor, ms", "a process's first", "first tensor", first)
    if not all(setting.values("into_pytorch")):
        results.left_out.append(
            "reader: no PyTorch with CUDA, so OpenCV's frames were not uploaded"
        )
