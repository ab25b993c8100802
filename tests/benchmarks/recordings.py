"""The scan sections: `cudamotion scan` on hours of recordings, and on the CPU beside DVR-Scan."""

import json
import os
import resource
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import yards
from programs import BUILD
from results import Failure, Results
from workload import Size, Workload, label
from yards import RARE_VISIT, RATE

FULL_HD = (1920, 1080)
FILE_SECONDS = 300
# Where the visits' pieces begin in the files, which take turns. That is motion in 5% of the time.
STARTS = ((140,), (60, 220))
CPU_SECONDS = 200
# Left, top, right and bottom. It is 3% of the picture, and the visits cross it.
ZONE = (0.4, 0.55, 0.6, 0.7)


@dataclass
class Run:
    output: str
    seconds: float
    cpu_seconds: float

    def lines(self, event: str) -> list[dict[str, float]]:
        return [
            line for line in map(json.loads, self.output.splitlines()) if line["event"] == event
        ]


def timed(*command: str | Path, folder: Path) -> Run:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, cpu_before = time.monotonic(), cpu_seconds()
    environment = {**os.environ, "XDG_STATE_HOME": str(folder)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise Failure(f"{command[0]}: exit status {done.returncode}: {done.stderr[-300:]}")
    return Run(done.stdout, time.monotonic() - started, cpu_seconds() - cpu_before)


def _scan(work: Workload, *arguments: str | Path) -> Run:
    return timed(BUILD / "pipelines/command/cudamotion", "scan", *arguments, folder=work.folder)


def _missed(run: Run, starts: list[int]) -> int:
    """The visits that have no event with their first and last motion, to within half a second."""
    found = [(stop["first-motion"], stop["last-motion"]) for stop in run.lines("motion-stop")]
    return sum(
        not any(
            abs(first - start - RARE_VISIT.enters) <= 0.5
            and abs(last - start - RARE_VISIT.leaves) <= 0.5
            for first, last in found
        )
        for start in starts
    )


def measure(
    work: Workload, results: Results, repeats: int, files: int = 12, size: Size = FULL_HD
) -> None:
    table = "Scanning"
    results.notes[table] = (
        f"A folder of links to two files of {FILE_SECONDS} s of {label(size)}: {files} for the "
        "full scan, and six times as many for --quick. Times include starting. Key frames are "
        f"{yards.KEY_SECONDS} s apart, and there is motion in 5% of the time."
    )
    recordings = [
        yards.film(work, size, FILE_SECONDS, RARE_VISIT, starts, "mp4") for starts in STARTS
    ]
    for options, count, target in (([], files, 4400), (["--quick"], 6 * files, 36000)):
        folder = work.folder / f"recordings-{count}"
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.mp4").symlink_to(recordings[number % 2])
        starts = [n * FILE_SECONDS + start for n in range(count) for start in STARTS[n % 2]]
        runs = [_scan(work, *options, folder) for _ in range(repeats)]
        frames = count * FILE_SECONDS * RATE
        figures: list[tuple[str, list[float], float | None, float | None]] = [
            ("frames a second", [frames / run.seconds for run in runs], None, target),
            ("visits missed", [_missed(run, starts) for run in runs], 0, None),
            ("further events", [len(r.lines("motion-stop")) - len(starts) for r in runs], 0, None),
            (
                "share decoded",
                [r.lines("camera-end")[0]["decoded"] / frames for r in runs],
                None,
                None,
            ),
            ("CPU cores", [run.cpu_seconds / run.seconds for run in runs], None, None),
        ]
        for column, samples, at_most, at_least in figures:
            results.add(
                table, " ".join(["scan", *options]), column, samples.copy, at_most, at_least
            )


def measure_on_the_cpu(
    work: Workload, results: Results, repeats: int, size: Size = FULL_HD
) -> None:
    table = "Scanning without a GPU"
    results.notes[table] = (
        f"One file of {CPU_SECONDS} s of {label(size)} with one visit. DVR-Scan has its default "
        "settings, and writes no video. The zone is 3% of the picture."
    )
    recording = yards.film(work, size, CPU_SECONDS, RARE_VISIT, (100,), "mp4")
    left, top, right, bottom = (round(at * side) for at, side in zip(ZONE, size * 2, strict=True))
    corners = map(str, (left, top, right, top, right, bottom, left, bottom))
    peer, peer_seconds = shutil.which("dvr-scan"), {}
    if not peer:
        results.left_out.append("scan-cpu: the comparison needs dvr-scan on PATH")
    for row, options in (("DVR-Scan", []), ("DVR-Scan, a zone", ["-a", *corners])):
        if peer:
            run = timed(peer, "-q", "-so", "-i", recording, *options, folder=work.folder)
            peer_seconds[row] = run.cpu_seconds
            results.add(table, row, "CPU s", [run.cpu_seconds].copy)
    for row, options, against, target in (
        ("scan", [], "DVR-Scan", 1 / 3),
        ("scan, a zone", ["--zones=path:{},{}/{},{}".format(*ZONE)], "DVR-Scan, a zone", 1),
        ("scan --quick", ["--quick"], "DVR-Scan", 0.1),
    ):
        runs = [_scan(work, "--backend=cpu", *options, recording) for _ in range(repeats)]
        results.add(table, row, "CPU s", [run.cpu_seconds for run in runs].copy)
        results.add(
            table, row, "events", [len(run.lines("motion-stop")) for run in runs].copy, 1, 1
        )
        if peer:
            shares = [run.cpu_seconds / peer_seconds[against] for run in runs]
            results.add(table, row, "over DVR-Scan", shares.copy, target)
