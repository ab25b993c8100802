"""Makes the manual's pictures of results: tests/with-python python tests/docs/pictures.py"""

import functools
from pathlib import Path

import cv2
import numpy as np

from support import ROOT, films, process

WIDTH, HEIGHT = 320, 180
FRAMES, FIRST_MOTION = 60, 45
CAPTION_HEIGHT = 22

Color = tuple[int, int, int]
FAINT = ((156, 166, 176), (142, 152, 162))  # 26 and 12 levels off the wall
PLAIN = ((40, 40, 190), (210, 215, 220))

# Each tuning picture has a panel for each setting. The caption is the setting, or what follows a #.
TUNING = {
    "sensitivity": ["sensitivity=0.2", "sensitivity=0.5", "sensitivity=0.8"],
    "min-area": ["min-area=0.0004", "min-area=0.002", "min-area=0.012"],
    "zones": [
        "#no zones",
        "ignore-zones=clock:0.78,0/1,0.17#ignore-zones=clock:...",
        "zones=path:0.1,1/0.25,0.35/0.45,0.35/0.55,1#zones=path:...",
    ],
}


def person(frame: np.ndarray, x: int, y: int, color: Color) -> None:
    cv2.circle(frame, (x, y), 7, color, -1)
    cv2.rectangle(frame, (x - 9, y + 6), (x + 9, y + 58), color, -1)


def yard(index: int, figures: tuple[Color, Color]) -> np.ndarray:
    """A walker, two figures in front of a wall, a cat, a moth and a camera's clock."""
    frame = np.full((HEIGHT, WIDTH, 3), (130, 140, 150), np.uint8)
    frame[115:] = (80, 125, 90)
    cv2.fillPoly(frame, [np.array([(48, 180), (88, 115), (136, 115), (160, 180)])], (150, 160, 160))
    cv2.rectangle(frame, (94, 58), (130, 115), (60, 80, 120), -1)
    cv2.rectangle(frame, (254, 4), (315, 26), (30, 30, 30), -1)
    step = max(index - FIRST_MOTION, 0)
    clock = f"12:{10 + step * 3}"
    cv2.putText(frame, clock, (258, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    if step:
        person(frame, 40 + 5 * step, 98, (140, 50, 30))
        person(frame, 270 - 4 * step, 48, figures[0])
        person(frame, 215 - 4 * step, 40, figures[1])
        cv2.ellipse(frame, (190 + 6 * step, 155), (13, 7), 0, 0, 360, (20, 20, 25), -1)
        cv2.circle(frame, (20 + 3 * step, 20 + step), 4, (250, 250, 250), -1)
    noise = np.random.default_rng(index).normal(0, 1.5, frame.shape)
    return np.clip(np.rint(frame + noise), 0, 255).astype(np.uint8)


@functools.cache
def scene(figures: tuple[Color, Color]) -> list[np.ndarray]:
    return [yard(index, figures) for index in range(FRAMES)]


def captioned(picture: np.ndarray, caption: str) -> np.ndarray:
    framed = np.pad(picture, ((0, CAPTION_HEIGHT), (2, 2), (0, 0)), constant_values=255)
    place = (6, len(framed) - 7)
    cv2.putText(framed, caption, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return framed


def boxes(setting: str, figures: tuple[Color, Color] = FAINT) -> np.ndarray:
    properties, _, caption = setting.partition("#")
    detector = f"cudamotiondetect backend=cpu draw=true {properties}"
    return captioned(process(scene(figures), "BGR", detector)[-1], caption or properties)


def result() -> list[np.ndarray]:
    mask = process(scene(PLAIN), "BGR", "cudaforeground backend=cpu", "GRAY8")[-1]
    return [
        captioned(scene(PLAIN)[-1], "a frame"),
        captioned(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), "cudaforeground"),
        boxes("#cudamotiondetect draw=true", PLAIN),
    ]


def trying_street(time: float) -> np.ndarray:
    """One figure stands and one walks, while a cloud comes and the camera shakes."""
    picture = films.street()
    if time > 2:
        picture = films.with_thing(picture, 110, 95, color=(40, 40, 170))
    shade = np.clip((90 * (time - 4) - np.arange(films.WIDTH)) / 100, 0, 1)[:, None]
    picture = films.with_walker(picture, time - 4.7) * (1 - 0.35 * shade)
    return films.moved(picture, (time > 5) * 2 * np.sin(20 * time))


def models() -> list[np.ndarray]:
    frames = list(films.shoot(trying_street, 5.2))
    panels = [captioned(frames[-1], "a frame")]
    for element in ("cudamog2 cleanup=true", "cudaforeground"):
        mask = process(frames, "BGR", f"{element} backend=cpu", "GRAY8")[-1]
        panels.append(captioned(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), element))
    return panels


def write_pictures(folder: Path) -> None:
    strips = {f"tuning-{name}": list(map(boxes, settings)) for name, settings in TUNING.items()}
    for name, panels in {"result": result(), "models": models(), **strips}.items():
        _, encoded = cv2.imencode(".jpg", np.hstack(panels), [cv2.IMWRITE_JPEG_QUALITY, 85])
        (folder / f"{name}.jpg").write_bytes(encoded.tobytes())


if __name__ == "__main__":
    write_pictures(ROOT / "docs/pictures")
