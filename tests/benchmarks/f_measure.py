"""Scores cudamog2's masks against the ground truth of SBI2015, and prints a table.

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

TUNED_ON = ["HighwayII", "CAVIAR1", "HallAndMonitor", "HumanBody2"]
SKIPPED_FRAMES = 20
FOREGROUND, UNKNOWN = 255, 170


def read_pictures(folder: Path, flags: int) -> Pictures:
    return np.array([cv2.imread(str(path), flags) for path in sorted(folder.iterdir())], np.uint8)


def masks_of(frames: Pictures, cleanup: bool) -> Pictures:
    count, height, width = frames.shape[:3]
    with tempfile.TemporaryDirectory() as folder:
        # With four bytes a pixel, rows need no padding.
        np.pad(frames, [(0, 0)] * 3 + [(0, 1)]).tofile(f"{folder}/in")
        pipeline = (
            f"filesrc location=in blocksize={height * width * 4} ! "
            f"video/x-raw,format=BGRx,width={width},height={height},framerate=25/1 ! "
            f"cudamog2 cleanup={cleanup} ! video/x-raw,format=GRAY8 ! filesink location=out"
        )
        subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], cwd=folder, check=True)
        return np.fromfile(f"{folder}/out", np.uint8).reshape(count, height, -1)[..., :width]


def median_and_closing(masks: Pictures) -> Pictures:
    square = np.ones((9, 9), np.uint8)
    medians = (cv2.medianBlur(mask, 3) for mask in masks)
    return np.array([cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square) for mask in medians], np.uint8)


def f_measure(masks: Pictures, truth: Pictures) -> float:
    masks, truth = masks[SKIPPED_FRAMES:], truth[SKIPPED_FRAMES:]
    found, wanted = (masks == FOREGROUND) & (truth != UNKNOWN), truth == FOREGROUND
    return float(2 * np.sum(found & wanted) / (found.sum() + wanted.sum()))


def score(sequence: Path) -> list[float]:
    frames = read_pictures(sequence / "input", cv2.IMREAD_COLOR)
    truth = read_pictures(sequence / "groundtruth", cv2.IMREAD_GRAYSCALE)
    raw = masks_of(frames, cleanup=False)
    return [f_measure(m, truth) for m in (raw, median_and_closing(raw), masks_of(frames, True))]


def print_row(name: str, values: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has SEQUENCE/input and SEQUENCE/groundtruth")
    folder = parser.parse_args().folder
    for name in TUNED_ON:
        if not (folder / name / "groundtruth").is_dir():
            parser.error(f"{folder} has no {name}/groundtruth; name the folder of the sequences")
    others = [
        truth.parent.name
        for truth in sorted(folder.glob("*/groundtruth"))
        if truth.parent.name not in TUNED_ON and len(list(truth.iterdir())) > SKIPPED_FRAMES
    ]

    print("| sequence | raw | 3x3 median, 9x9 closing | `cleanup=true` |\n" + "| --- " * 4 + "|")
    for label, names in [("mean of the four", TUNED_ON), ("mean of the others", others)]:
        rows = []
        for name in names:
            rows.append(score(folder / name))
            print_row(name, rows[-1])
        if rows:
            print_row(f"**{label}**", [statistics.mean(c) for c in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
