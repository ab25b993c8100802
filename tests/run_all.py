"""Runs the tests in parallel, and then one by one those that measure load.

Arguments go to pytest. Nothing is built, so this also works in a copied folder.
"""

import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# The tests wait for part of their time, so there is a worker more than there are cores.
WORKERS = {"together": min(len(os.sched_getaffinity(0)) + 1, 8), "alone": 0}
# The workers fill the cores already, and these libraries' idle threads spin.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def wait_for_other_work():
    if path := os.environ.get("CUDAMOTION_TEST_LOCK"):
        with open(path, "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def run_phase(phase, tally):
    if phase == "alone":
        wait_for_other_work()
    options = [f"--phase={phase}", f"-n{WORKERS[phase]}", f"--tally={tally}", *sys.argv[1:]]
    return subprocess.call(
        [sys.executable, "-m", "pytest", *options],
        cwd=Path(__file__).parent,
        env={**ONE_THREAD, **os.environ},
    )


def main():
    statuses = []
    with tempfile.NamedTemporaryFile("r") as tally:
        for phase in WORKERS:
            statuses.append(run_phase(phase, tally.name))
            if statuses[-1] in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR):
                break
        rows = [[int(count) for count in line.split()] for line in tally]
    passed, failed, skipped = (sum(row[i] for row in rows) for i in range(3))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    # One phase may well be empty.
    ran = [status for status in statuses if status != pytest.ExitCode.NO_TESTS_COLLECTED]
    return next(filter(None, ran), 0) if ran else pytest.ExitCode.NO_TESTS_COLLECTED


if __name__ == "__main__":
    sys.exit(main())
