"""Measures what cudamotion.ray.read_clips costs over read_batch, on one machine.

    tests/with-python python tests/benchmarks/ray_cost.py [--video FILE] [--clips N]

Both give the same clips as NumPy arrays in this process. A run of Ray's includes starting its
actors, so the rate at which it goes on is taken from the difference of a long and a short run.
"""

import argparse
import contextlib
import logging
import os
import shlex
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cudamotion

OPTIONS: dict[str, Any] = {"num_frames": 8, "short_side": 256, "crop": 224}
BATCH = 32
SHORT_PART = 4


@contextlib.contextmanager
def confined_ray() -> Iterator[dict[str, str]]:
    """Variables with which Ray and S3 clients ask no other host. Set them before importing Ray."""
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata services where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            "HOME": home,
            "RAY_TMPDIR": home,
            "TMPDIR": home,
            "RAY_ADDRESS": "local",
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray would report that they are off. This is no address, so it cannot.
            "RAY_USAGE_STATS_REPORT_URL": "none",
            # On any system, this makes Ray take the loopback address and look for no route.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "no_proxy": "*",
        }


def make_video(path: Path) -> None:
    pipeline = (
        "videotestsrc pattern=ball num-buffers=100 ! "
        "video/x-raw,format=I420,width=1280,height=720,framerate=25/1 ! "
        "x264enc speed-preset=veryfast key-int-max=50 ! h264parse ! mp4mux ! filesink"
    )
    subprocess.run(["gst-launch-1.0", "-q", *shlex.split(pipeline), f"location={path}"], check=True)


def with_read_batch(paths: list[Path]) -> Iterator[Any]:
    for first in range(0, len(paths), BATCH):
        yield cudamotion.read_batch(paths[first : first + BATCH], **OPTIONS).numpy()


def with_ray(paths: list[Path], concurrency: int | None) -> Iterator[Any]:
    from cudamotion.ray import read_clips

    clips = read_clips(paths, on_error="raise", concurrency=concurrency, **OPTIONS)
    for batch in clips.iter_batches(batch_size=None):
        yield batch["frames"]


def seconds_of(read: Callable[[list[Path]], Iterator[Any]], paths: list[Path], check: int) -> float:
    start, count, last = time.perf_counter(), 0, None
    for last in read(paths):
        count += len(last)
    seconds = time.perf_counter() - start
    if last is None or count != len(paths) or zlib.crc32(last[-1].tobytes()) != check:
        raise SystemExit("A run gave other clips than read_batch does.")
    return seconds


def compare(video: Path, count: int, repeats: int, concurrency: int | None) -> None:
    import ray.data

    first = cudamotion.read_batch([video], **OPTIONS)
    check, paths = zlib.crc32(first.numpy().tobytes()), [video] * count
    few = paths[: count // SHORT_PART]
    ways: dict[str, Callable[[list[Path]], Iterator[Any]]] = {
        "read_batch": with_read_batch,
        "read_clips": lambda some: with_ray(some, concurrency),
    }
    print(f"{count} clips of {video.name} on {first.device}, {OPTIONS}, Ray {ray.__version__}")
    print("| way | seconds | clips a second | seconds to start | clips a second after that |")
    print("| --- | --- | --- | --- | --- |")
    for name, read in ways.items():
        if name == "read_clips":
            cudamotion.release_decoders()
            ray.init(include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
            logging.getLogger("ray.data").setLevel(logging.ERROR)
        seconds_of(read, few, check)
        short, long = (
            statistics.median(seconds_of(read, some, check) for _ in range(repeats))
            for some in (few, paths)
        )
        each = (long - short) / (count - len(few))
        steady = f"{long - each * count:.1f} | {1 / each:.1f}" if each > 0 else "too few clips |"
        print(f"| {name} | {long:.1f} | {count / long:.1f} | {steady} |", flush=True)
    ray.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--video", type=Path, help="read for each clip (4 s of synthetic 720p)")
    parser.add_argument("--clips", type=int, default=512, help="in the long run (512)")
    parser.add_argument("--repeats", type=int, default=3, help="of each run, for the median (3)")
    parser.add_argument("--concurrency", type=int, help="the most actors (Ray's choice)")
    given = parser.parse_args()
    if given.clips < SHORT_PART or given.repeats < 1:
        parser.error(f"--clips has to be at least {SHORT_PART}, and --repeats at least 1")
    with confined_ray() as variables:
        video = given.video or Path(variables["HOME"], "720p.mp4")
        if not given.video:
            make_video(video)
        os.environ.update(variables)
        compare(video.resolve(), given.clips, given.repeats, given.concurrency)


if __name__ == "__main__":
    main()
