"""Runs the measuring programs, many cases in a process, so that a crash costs only its own case."""

import json
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from results import Failure

BUILD = Path(os.environ.get("CUDAMOTION_BUILD", Path(__file__).resolve().parents[2] / ".build"))
# A program that prints nothing for this long counts as hung.
SILENT_SECONDS = 40
# When this many cases of a batch have crashed, starting a process for each of the rest is futile.
MAX_CRASHES = 8

Record = dict[str, Any]
Outcome = Record | Failure


def execute(command: Sequence[str], talks: bool = False) -> tuple[str, str]:
    """Returns what the command printed, and why it failed or else an empty string.

    One that `talks` keeps our standard error.
    """
    try:
        process = subprocess.Popen(
            command, stdin=DEVNULL, stdout=PIPE, stderr=None if talks else PIPE
        )
    except OSError as error:
        return "", str(error)
    output = b""
    with process:
        while True:
            try:
                output, errors = process.communicate(timeout=SILENT_SECONDS)
                break
            except subprocess.TimeoutExpired as late:
                if (late.stdout or b"") == output:
                    process.kill()
                    return output.decode(errors="replace"), f"silent for {SILENT_SECONDS} s"
                output = late.stdout or b""
    complaint = " ".join((errors or b"").decode(errors="replace").split())[-300:]
    problem = f"exit status {process.returncode}: {complaint}" if process.returncode else ""
    return output.decode(errors="replace"), problem


def output_of(*command: str) -> str:
    output, problem = execute(command)
    if problem:
        raise Failure(f"{command[0]}: {problem}")
    return output


def has_element(name: str) -> bool:
    return not execute(["gst-inspect-1.0", "--exists", name])[1]


def _records(output: str) -> list[Record]:
    records = []
    for line in output.splitlines():
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict) and not record.get("warm_up"):
            records.append(record)
    return records


def run_batch(command: Sequence[str], cases: Sequence[str], talks: bool = False) -> list[Outcome]:
    """`command` takes cases as arguments and prints a line of JSON as it finishes each."""
    outcomes: dict[int, Outcome] = {}
    crashes = 0
    while pending := [index for index in range(len(cases)) if index not in outcomes]:
        output, problem = execute([*command, *(cases[index] for index in pending)], talks)
        records = _records(output)
        outcomes.update(zip(pending, records, strict=False))
        rest = pending[len(records) :]
        if not rest:
            if problem:
                outcomes[pending[-1]] = Failure(f"after its last case: {problem}")
            break
        crashes += 1
        for index in rest:
            if cases[index] == cases[rest[0]]:
                outcomes[index] = Failure(problem or "the program printed no result")
            elif crashes == MAX_CRASHES:
                outcomes[index] = Failure(f"not run, after {crashes} crashes of the program")
    return [outcomes[index] for index in range(len(cases))]


def checked(outcome: Outcome) -> Record:
    if isinstance(outcome, Failure):
        raise outcome
    if "error" in outcome:
        raise Failure(outcome["error"])
    return outcome


def time_kernels(cases: Sequence[str], repeats: int) -> dict[str, Outcome]:
    # Line buffering keeps the finished cases of a process that aborts.
    command = ["stdbuf", "-oL", str(BUILD / "tests/bench-kernels"), str(repeats)]
    return dict(zip(cases, run_batch(command, cases), strict=True))


class Runs:
    """The runs of one chain. Asking for a figure raises the failure of any of them."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes

    def each(self, figure: Callable[[Record], float]) -> list[float]:
        return [figure(checked(outcome)) for outcome in self.outcomes]

    def fps(self) -> list[float]:
        return self.each(lambda run: run["frames"] / run["seconds"])

    def ms_a_frame(self) -> list[float]:
        return [1e3 / rate for rate in self.fps()]

    def us_a_frame(self) -> list[float]:
        return [1e6 / rate for rate in self.fps()]

    def cpu_ms_a_frame(self) -> list[float]:
        return self.each(lambda run: 1e3 * run["cpu_seconds"] / run["frames"])

    def gpu_megabytes(self) -> list[float]:
        sizes = [checked(outcome)["gpu_bytes"] for outcome in self.outcomes]
        return [size / 1e6 for size in sizes if size is not None]

    def mog2_frames_per_launch(self) -> list[float]:
        return self.each(lambda run: run["frames_per_launch"]["cudamog2"])


def time_chains(chains: Sequence[tuple[str, int]], *options: str, warm: bool = True) -> list[Runs]:
    """Runs each chain as often as asked. They take turns, so that drift falls on all alike."""
    order = [
        index
        for turn in range(max(count for _, count in chains))
        for index, (_, count) in enumerate(chains)
        if turn < count
    ]
    command = [str(BUILD / "tests/bench-pipeline"), "--repeats=1", *options]
    outcomes = run_batch(command + ["--warm-up"] * warm, [chains[index][0] for index in order])
    return [
        Runs([outcome for at, outcome in zip(order, outcomes, strict=True) if at == index])
        for index in range(len(chains))
    ]
