"""Measures the elements on a clip, beside the peers that are installed.

Prints the tables, and writes results.json, results.md and plots. The exit status is 1 if a case
failed; a missed target shows in the tables alone.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cameras
import detector
import installed
import parallel
import plots
import reader
import recordings
import report
import resizing
import scaler
import training
from programs import BUILD, execute, has_element
from results import Figure, Results
from sections import Bench
from workload import Size, Workload, label

SECTIONS = ["cpu", "kernels", "streams", "depth", "ladder", "sizes", "startup", "stock", "latency"]
SECTIONS += ["detector", "parallel", "scaler", "reader", "training", "watch", "idle"]
SECTIONS += ["scan", "scan-cpu", "resize", "wheel"]
WITHOUT_GPU = {"cpu", "scan-cpu"}
WITHOUT_DECODER = {*WITHOUT_GPU, "ladder", "scaler", "resize"}
NAME_THE_GPU = """
import ctypes
cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
if cuda.cuInit(0) == 0 and cuda.cuDeviceGetName(name, len(name), 0) == 0:
    print(name.value.decode())
"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def size(text: str) -> Size:
    width, height = map(positive, text.split("x"))
    return width, height


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("clip", nargs="?", type=Path, help="H.264 in MP4")
    add("--only", default=",".join(SECTIONS), metavar="SECTION,...", help=", ".join(SECTIONS))
    add("--repeats", type=positive, default=3, help="of a case; long ones get up to two fewer (3)")
    add("--out", type=Path, default=BUILD / "benchmark", metavar="DIR", help="(%(default)s)")
    add("--from-json", type=Path, metavar="FILE", help="only remake the tables and plots")
    add("--size", type=size, default=(2560, 1440), metavar="WxH", help="of MOG2 (2560x1440)")
    add("--frames", type=positive, default=795, help="the most to hold decoded in memory (795)")
    add("--watch-seconds", type=positive, default=300, help="for which cameras are watched (300)")
    add("--idle-cameras", type=positive, default=400, help="in the idle section (400)")
    add("--decoder", default="nvh264dec", metavar="ELEMENT", help="(nvh264dec)")
    arguments = parser.parse_args()
    arguments.only = arguments.only.split(",")
    if unknown := set(arguments.only) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")
    given = arguments.from_json or arguments.clip
    if not given or not given.is_file():
        parser.error(f"{given} is not a file" if given else "give a clip, or --from-json")
    return arguments


def run_section(name: str, section: Callable[[], None], results: Results) -> None:
    started = time.monotonic()
    try:
        section()
    except Exception as error:
        results.figures.append(Figure("Unfinished sections", name, "result", error=repr(error)))
    results.section_seconds[name] = round(time.monotonic() - started, 1)
    print(f"{name}: {results.section_seconds[name]} s", file=sys.stderr)


def measure(arguments: argparse.Namespace, folder: Path) -> Results:
    # The driver is asked, not the plugin: a plugin that cannot use a GPU has to fail its cases.
    gpu = execute([sys.executable, "-S", "-c", NAME_THE_GPU])[0].strip()
    decoder = arguments.decoder if gpu and has_element(arguments.decoder) else None
    results = Results(
        about={
            "GPU": gpu or "none",
            "CPU cores": str(len(os.sched_getaffinity(0))),
            "GStreamer": execute(["gst-launch-1.0", "--gst-version"])[0].strip().rpartition(" ")[2],
            "clip": arguments.clip.name,
            "decoder": decoder or "none",
            "the chain": f"up to {label(arguments.size)}, MOG2, and the mask back down",
        }
    )
    work = Workload(arguments.clip.resolve(), folder, arguments.size, arguments.frames, decoder)
    bench = Bench(work, results, arguments.repeats)
    apart = {
        "detector": partial(detector.measure, work, results, arguments.repeats),
        "parallel": partial(parallel.measure, work, results, arguments.repeats),
        "reader": partial(reader.measure, work, results, arguments.repeats),
        "training": partial(training.measure, work, results, arguments.repeats),
        "watch": partial(
            cameras.measure, work, results, arguments.watch_seconds, cameras.BUSY, 100
        ),
        "idle": partial(
            cameras.measure,
            work,
            results,
            arguments.watch_seconds,
            cameras.IDLE,
            arguments.idle_cameras,
        ),
        "scan": partial(recordings.measure, work, results, arguments.repeats),
        "scan-cpu": partial(recordings.measure_on_the_cpu, work, results, arguments.repeats),
        "resize": partial(resizing.measure, results, arguments.repeats),
        "wheel": partial(installed.measure, work, results, arguments.repeats),
        "scaler": partial(scaler.measure, results, arguments.repeats),
    }
    for name in dict.fromkeys(arguments.only):
        if name not in WITHOUT_GPU and not gpu:
            results.left_out.append(f"{name}: needs a GPU")
        elif name not in WITHOUT_DECODER and not decoder:
            results.left_out.append(f"{name}: needs {arguments.decoder}")
        else:
            run_section(name, apart.get(name) or getattr(bench, name), results)
        results.save(arguments.out / "results.json")
    return results


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.from_json:
        results = Results.load(arguments.from_json)
    else:
        with tempfile.TemporaryDirectory() as folder:
            results = measure(arguments, Path(folder))
    tables = report.markdown(results)
    print(tables, end="")
    (arguments.out / "results.md").write_text(tables)
    plots.write(results, arguments.out)
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
