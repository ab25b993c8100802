"""Short films of a street whose right answers are known, as BGR frames."""

import functools

import cv2
import numpy as np

WIDTH, HEIGHT = 256, 192


def blotches(rng, size, width=WIDTH, height=HEIGHT):
    """Smooth noise with a standard deviation of about 1."""
    coarse = rng.standard_normal((height // size + 1, width // size + 1), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


@functools.cache
def street():
    """Houses with windows, a tree at the top right, and a rough road."""
    rng = np.random.default_rng(7)
    picture = np.float32([125, 120, 115]) + 7 * blotches(rng, 3) + 8 * blotches(rng, 30)
    for left in range(0, 180, 45):
        picture[8:85, left : left + 40] = rng.integers(90, 170, 3) + 4 * blotches(rng, 2)[8:85, :40]
        for x, y in np.ndindex(2, 3):
            picture[16 + 22 * y :, left + 6 + 18 * x :][:12, :10] = rng.integers(30, 70)
    picture[:80, 185:] = (np.float32([45, 105, 55]) * (1 + 0.35 * blotches(rng, 4)))[:80, 185:]
    picture[165:168] = 200
    return picture


def moved(picture, right, down=0):
    matrix = np.float32([[1, 0, right], [0, 1, down]])
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def with_thing(picture, left, top=110, width=14, height=40, color=(200, 50, 30)):
    picture = picture.copy()
    picture[top : top + height, max(round(left), 0) : max(round(left) + width, 0)] = color
    return picture


def with_walker(picture, seconds):
    """It enters at 0 seconds, and has left after 2."""
    return with_thing(picture, 135 * seconds - 14)


def in_the_dark(picture):
    return 0.3 * picture.mean(2, keepdims=True).repeat(3, 2)


def shoot(picture_at, seconds, rate=25, noise_at=lambda time: 2):
    grain = np.random.default_rng(0).standard_normal(4 * HEIGHT * WIDTH * 3, np.float32)
    starts = np.random.default_rng(1).integers(0, len(grain) // 2, round(seconds * rate))
    for index, start in enumerate(starts):
        picture = np.float32(picture_at(index / rate))
        noise = noise_at(index / rate) * grain[start : start + picture.size].reshape(picture.shape)
        yield cv2.add(picture, noise, dtype=cv2.CV_8U)
