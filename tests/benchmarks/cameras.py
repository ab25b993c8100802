"""The watch and idle sections: many RTSP cameras in one `cudamotion watch`."""

import contextlib
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yards
from programs import BUILD, output_of
from results import Failure, Results
from workload import Size, Workload, label
from yards import Visit

SERVER = Path(__file__).resolve().parents[1] / "support/rtsp_server.py"
MIN_DURATION = 0.2
CAMERAS_A_SERVER = 25
# Memory is the mean over so many seconds.
SAMPLING = 20
# From when the last decoder has started, for the cameras to catch up and to learn their scenes.
STARTING = 15


@dataclass(frozen=True)
class Scene:
    """What the cameras play: a film of `period` seconds that repeats, and begins with a visit."""

    name: str
    period: int
    visit: Visit
    idle: bool  # whether only key frames are decoded while nothing moves

    def start_of(self, camera: int) -> int:
        """Where in the film a camera begins. Idle ones are spread over it."""
        keys = self.period // yards.KEY_SECONDS
        return camera * 37 % keys * yards.KEY_SECONDS if self.idle else 0

    @property
    def lateness(self) -> float:
        return 0.5 + self.idle * yards.KEY_SECONDS


BUSY = Scene("Watching", 20, Visit(20, 9, 13), False)
IDLE = Scene("Watching key frames", 200, yards.RARE_VISIT, True)


def _seconds(line: dict[str, Any]) -> float:
    return datetime.fromisoformat(line["time"].replace("Z", "+00:00")).timestamp()


@dataclass
class Watched:
    scene: Scene
    lines: list[dict[str, Any]]
    began: dict[str, float]  # when each camera sent its first frame
    ended: float
    megabytes: list[float]  # of the host, each second
    gpu_megabytes: list[float]
    cpu_seconds: float

    def named(self, event: str) -> list[dict[str, Any]]:
        return [line for line in self.lines if line["event"] == event]

    def film_began(self, camera: str) -> float:
        return self.began[camera] - self.scene.start_of(
            int(camera.rpartition("/")[2].split("?")[0])
        )

    def visit_of(self, line: dict[str, Any]) -> tuple[int, float]:
        """The number of the visit that a line is about, and the seconds since it began."""
        since = _seconds(line) - self.film_began(line["camera"]) - self.scene.visit.enters
        return math.floor(since / self.scene.period), since % self.scene.period

    @property
    def started(self) -> float:
        """When the last camera gave its first frame. The driver makes one decoder at a time."""
        return max(map(_seconds, self.named("camera-start")))

    def due(self, with_start: bool = False) -> set[tuple[str, int]]:
        """Each camera's visits. An idle one joins the film anywhere, so its first count apart."""
        scene, due, settled = self.scene, set(), self.started + STARTING
        for camera, began in self.began.items():
            first = self.film_began(camera) + scene.visit.enters
            since = settled if scene.idle and not with_start else began
            least = math.ceil((since - first) / scene.period)
            end = math.ceil((self.ended - 0.5 - scene.lateness - first) / scene.period)
            due |= {(camera, number) for number in range(least, end)}
        return due

    def delays(self) -> list[float]:
        visits = [(line["camera"], *self.visit_of(line)) for line in self.named("motion-start")]
        due = self.due()
        return [since - MIN_DURATION for camera, number, since in visits if (camera, number) in due]

    def lost_and_extra(self, with_start: bool = False) -> tuple[int, int]:
        starts = self.named("motion-start")
        seen = {(line["camera"], self.visit_of(line)[0]) for line in starts}
        return len(self.due(with_start) - seen), len(starts) - len(seen)

    def overloads(self) -> tuple[int, int]:
        """While the cameras were starting or stopping, and between."""
        began = self.started + STARTING
        times = [_seconds(line) for line in self.named("camera-overloaded")]
        between = sum(began < time < self.ended for time in times)
        return len(times) - between, between

    def decoded_share(self) -> float:
        ends = self.named("camera-end")
        return float(sum(end["decoded"] for end in ends) / sum(end["frames"] for end in ends))

    def lacking(self, event: str, field: str) -> int:
        paths = {line[field] for line in self.named(event) if line[field]}
        return len(self.named("motion-start")) - sum(
            Path(path).stat().st_size > 0 for path in paths
        )


@contextlib.contextmanager
def _serving(film: Path, scene: Scene, cameras: int, folder: Path) -> Iterator[list[str]]:
    with contextlib.ExitStack() as stack:
        addresses = []
        for first in range(0, cameras, CAMERAS_A_SERVER):
            command = [sys.executable, str(SERVER), "0", str(film)]
            server = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)
            )
            stack.callback(server.kill)
            assert server.stdout
            port = int(server.stdout.readline())
            numbers = range(first, min(first + CAMERAS_A_SERVER, cameras))
            addresses += [
                f"rtsp://127.0.0.1:{port}/{number}?from={scene.start_of(number)}"
                for number in numbers
            ]
        yield addresses


def _gpu_megabytes() -> list[float]:
    if not shutil.which("nvidia-smi"):
        return []
    used = output_of("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
    return [sum(map(float, used.split())) * 2**20 / 1e6]


def _watch(addresses: list[str], scene: Scene, seconds: int, folder: Path) -> Watched:
    command = [str(BUILD / "pipelines/command/cudamotion"), "watch", *addresses]
    command += [f"--clips={folder}/clips", f"--snapshots={folder}/snapshots"]
    command += ["--idle=key-frames"] * scene.idle
    megabytes, gpu_megabytes = [], []
    with (folder / "lines").open("w") as lines, subprocess.Popen(command, stdout=lines) as watch:
        start = time.monotonic()
        for second in range(1, seconds + 1):
            time.sleep(max(start + second - time.monotonic(), 0))
            resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{watch.pid}/status").read_text())
            if not resident:
                break
            megabytes.append(int(resident[1]) * 1024 / 1e6)
            if second % SAMPLING == 0:
                gpu_megabytes += _gpu_megabytes()
        ticks = Path(f"/proc/{watch.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        ended = time.time()
        watch.terminate()
    if watch.returncode:
        raise Failure(f"watch: exit status {watch.returncode}")
    plays = map(str.split, (folder / "plays").read_text().splitlines())
    return Watched(
        scene,
        [json.loads(line) for line in (folder / "lines").read_text().splitlines()],
        {address: float(began) for address, began in plays},
        ended,
        megabytes,
        gpu_megabytes,
        sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
    )


def measure(
    work: Workload,
    results: Results,
    seconds: int,
    scene: Scene,
    cameras: int,
    size: Size = (1920, 1080),
) -> None:
    folder = work.folder / "watch"
    folder.mkdir()
    film = yards.film(work, size, scene.period, scene.visit, (0,), "h264")
    with _serving(film, scene, cameras, folder) as addresses:
        run = _watch(addresses, scene, seconds, folder)
    table, column = scene.name, f"{cameras} cameras of {label(size)}"
    timing = "spread over that time" if scene.idle else "all at about the same time"
    results.notes[table] = (
        f"RTSP from the same host, for {seconds} s, with clips and snapshots. Each camera has a "
        f"visit every {scene.period} s, {timing}. A start is due {MIN_DURATION} s after the "
        f"server has sent the visit's first frame. Memory is the mean over {SAMPLING} s."
        + f" Visits count from {STARTING} s after the last first frame."
        * scene.idle
    )
    delays = run.delays()
    lost, extra = run.lost_and_extra()
    periods = [run.megabytes[at : at + SAMPLING] for at in range(0, len(run.megabytes), SAMPLING)]
    memory = [statistics.mean(period) for period in periods if len(period) == SAMPLING]

    def add(row: str, value: float, at_most: float | None = None) -> None:
        results.add(table, row, column, lambda: [value], at_most)

    started = {line["camera"] for line in run.named("camera-start")}
    add("until the last first frame, s", run.started - min(run.began.values()))
    add("cameras without one", cameras - len(started), 0)
    in_software = {c["camera"] for c in run.named("camera-start") if c["memory"] == "system"}
    add("cameras decoded in software", len(in_software))
    add("visits", len(run.due()))
    add("events", len(run.named("motion-start")))
    add("visits without an event", lost, 0)
    if scene.idle:
        add("earlier visits without one", run.lost_and_extra(with_start=True)[0] - lost)
    add("further events", extra, 0)
    add("events without a clip", run.lacking("clip-saved", "clip"), 0)
    add("events without a snapshot", run.lacking("motion-stop", "snapshot"), 0)
    add("overloads while starting or stopping", run.overloads()[0])
    add("overloads between", run.overloads()[1], 0)
    results.add(
        table,
        "share of frames decoded",
        column,
        lambda: [run.decoded_share()],
        0.12 if scene.idle else None,
    )
    add("cameras lost", len(run.named("camera-lost")), 0)
    results.add(table, "a start is late by, s: median", column, lambda: [statistics.median(delays)])
    results.add(table, "at worst", column, lambda: [max(delays)], scene.lateness)
    add("CPU cores", run.cpu_seconds / seconds)
    for kind, samples in (("host", memory), ("GPU", run.gpu_megabytes)):
        if len(samples) >= 5:
            add(f"{kind} MB after a minute", samples[2])
            add(f"{kind} MB half way", samples[len(samples) // 2])
            add(f"{kind} MB at the end", samples[-1])
    shutil.rmtree(folder)
