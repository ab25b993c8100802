"""The wheel section: an installed wheel beside this checkout, each run in a process of its own."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from programs import BUILD, output_of
from recordings import timed
from results import Results
from sections import FIRST_FRAME
from workload import Workload

TABLE = "The wheel"
CLIPS, COPIES = 56, 10

# These print their figure.
IMPORT = """
import time
start = time.perf_counter()
from cudamotion import VideoReader
print(1e3 * (time.perf_counter() - start))
"""
FROM_NOTHING = """
import sys, time
start = time.perf_counter()
import cudamotion
cudamotion.VideoReader(sys.argv[1], device="cuda").frames_at([0])
print(1e3 * (time.perf_counter() - start))
"""
READ_BATCH = """
import sys, time
import cudamotion
paths = [sys.argv[1]] * int(sys.argv[2])
for _ in range(2):
    start = time.perf_counter()
    cudamotion.read_batch(paths, num_frames=8, size=(224, 224), device="cuda").numpy()
print(len(paths) / (time.perf_counter() - start))
"""


@dataclass(frozen=True)
class Installation:
    packages: Path
    command: Path

    def python(self, script: str, *arguments: object) -> float:
        words = (sys.executable, "-c", script, *map(str, arguments))
        return float(output_of("env", f"PYTHONPATH={self.packages}", *words))

    def scan_seconds(self, film: Path) -> float:
        return timed(self.command, "scan", "--backend=cuda", film, folder=film.parent).seconds


def measure(work: Workload, results: Results, repeats: int) -> None:
    if not (folder := os.environ.get("CUDAMOTION_TEST_WHEEL")):
        results.left_out.append("wheel: needs CUDAMOTION_TEST_WHEEL, an environment that has it")
        return
    wheel = Installation(
        next(Path(folder).glob("lib/*/site-packages")), Path(folder, "bin/cudamotion")
    )
    checkout = Installation(
        Path(__file__).resolve().parents[2] / "pipelines/python",
        BUILD / "pipelines/command/cudamotion",
    )
    results.notes[TABLE] = (
        "The two take turns, after one process each that scans the plugins. read_batch reads 8 "
        f"frames from each of {CLIPS} copies of the clip, to 224x224."
    )
    film = work.joined(work.clip, COPIES)

    def add(row: str, run: Callable[[Installation], float], at_most: float | None = None) -> None:
        @cache
        def turns() -> list[tuple[float, float]]:
            return [(run(wheel), run(checkout)) for _ in range(repeats + 1)][1:]

        figure = partial(results.add, TABLE, row)
        figure("the wheel", lambda: [first for first, _ in turns()], at_most)
        figure("a checkout", lambda: [second for _, second in turns()])

    add("importing VideoReader, ms", lambda it: it.python(IMPORT), 50)
    add("the first frame, in a CUDA context, ms", lambda it: it.python(FIRST_FRAME, work.clip), 300)
    add("the same with importing and the context", lambda it: it.python(FROM_NOTHING, work.clip))
    add("read_batch, clips a second", lambda it: it.python(READ_BATCH, work.clip, CLIPS))
    add(f"scanning {COPIES} copies of the clip, s", lambda it: it.scan_seconds(film))
