"""Scores the masks of both models against the ground truth of SBI2015, and prints a table.

tests/with-python python tests/benchmarks/f_measure.py SBI2015_dataset
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Pictures = NDArray[np.uint8]

ELEMENTS = ["cudamog2", "cudamog2 cleanup=true", "cudaforeground"]
SKIPPED_FRAMES = 20
FOREGROUND, UNKNOWN = 255, 170


def read_pictures(folder: Path, flags: int) -> Pictures:
    return np.array([cv2.imread(str(path), flags) for path in sorted(folder.iterdir())], np.uint8)


def masks_of(frames: Pictures, element: str) -> Pictures:
    count, height, width = frames.shape[:3]
    with tempfile.TemporaryDirectory() as folder:
        # With four bytes a pixel, rows need no padding.
        np.pad(frames, [(0, 0)] * 3 + [(0, 1)]).tofile(f"{folder}/in")
        pipeline = (
            f"filesrc location=in blocksize={height * width * 4} ! "
            f"video/x-raw,format=BGRx,width={width},height={height},framerate=25/1 ! "
            f"{element} ! video/x-raw,format=GRAY8 ! filesink location=out"
        )
        subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], cwd=folder, check=True)
        return np.fromfile(f"{folder}/out", np.uint8).reshape(count, height, -1)[..., :width]


def f_measure(masks: Pictures, truth: Pictures) -> float:
    masks, truth = masks[SKIPPED_FRAMES:], truth[SKIPPED_FRAMES:]
    found, wanted = (masks == FOREGROUND) & (truth != UNKNOWN), truth == FOREGROUND
    return float(2 * np.sum(found & wanted) / (found.sum() + wanted.sum()))


def score(sequence: Path) -> list[float]:
    frames = read_pictures(sequence / "input", cv2.IMREAD_COLOR)
    truth = read_pictures(sequence / "groundtruth", cv2.IMREAD_GRAYSCALE)
    return [f_measure(masks_of(frames, element), truth) for element in ELEMENTS]


def print_row(name: str, values: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has SEQUENCE/input and SEQUENCE/groundtruth")
    parser.add_argument("sequences", nargs="*", help="the ones to score (all)")
    arguments = parser.parse_args()
    folder = arguments.folder
    names = arguments.sequences or [
        truth.parent.name
        for truth in sorted(folder.glob("*/groundtruth"))
        if len(list(truth.iterdir())) > SKIPPED_FRAMES
    ]
    for name in names or ["SEQUENCE"]:
        if not (folder / name / "groundtruth").is_dir():
            parser.error(f"{folder} has no {name}/groundtruth; name the folder of the sequences")

    print(f"| sequence | {' | '.join(ELEMENTS)} |\n" + "| --- " * 4 + "|")
    rows = []
    for name in names:
        rows.append(score(folder / name))
        print_row(name, rows[-1])
    print_row("**mean**", [statistics.mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
