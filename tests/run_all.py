"""Runs the tests in parallel, and then one by one those that measure load.

Arguments go to pytest. Nothing is built, so this also works in a copied folder.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

PHASES = [["--phase=together", "-n", "auto", "--maxprocesses", "8"], ["--phase=alone", "-n", "0"]]


def main():
    statuses = []
    with tempfile.NamedTemporaryFile("r") as tally:
        for phase in PHASES:
            command = [sys.executable, "-m", "pytest", *phase, f"--tally={tally.name}"]
            statuses.append(subprocess.call([*command, *sys.argv[1:]], cwd=Path(__file__).parent))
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
