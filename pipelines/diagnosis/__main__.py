"""Runs a pipeline until its end, Ctrl-C or --seconds, and says what limits its speed."""

from __future__ import annotations

import argparse
import math
import signal
import sys
import threading
import time

from .gst import Pipeline, PipelineError
from .nvml import Sampler
from .report import describe
from .watch import Watcher

POLL_SECONDS = 0.05
# How long a pipeline that is cut short gets to finish its files.
ENDING_SECONDS = 2


def diagnose(description: str, seconds: float) -> None:
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, interrupt)
    pipeline = Pipeline(description)
    watcher, gpu = Watcher(pipeline), Sampler()
    try:
        pipeline.play()
        print("Running; Ctrl-C ends it.", file=sys.stderr, flush=True)
        deadline, ended = time.monotonic() + seconds, False
        while not (ended or interrupted.is_set() or time.monotonic() > deadline):
            ended = pipeline.wait_for_end(POLL_SECONDS)
            watcher.sample()
            gpu.sample()
        print(describe(watcher.chains(), gpu.load()), flush=True)
        if not ended:
            pipeline.ask_to_end()
            pipeline.wait_for_end(ENDING_SECONDS)
    finally:
        pipeline.stop()


def main() -> int:
    parser = argparse.ArgumentParser(prog="pipelines/diagnose", description=__doc__)
    parser.add_argument("pipeline", nargs="+", metavar="PIPELINE", help="as for gst-launch-1.0")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this long")
    arguments = parser.parse_args()
    if not arguments.seconds > 0:
        parser.error("--seconds has to be above 0")
    try:
        diagnose(" ".join(arguments.pipeline), arguments.seconds)
    except PipelineError as error:
        print(f"diagnose: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
