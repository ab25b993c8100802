"""By default cudamotiondetect makes one event of a thing that moves, and none of the rest."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ffmpeg, launch, need_elements, source_of
from support.films import (
    HEIGHT,
    WIDTH,
    blotches,
    in_the_dark,
    moved,
    shoot,
    street,
    with_thing,
    with_walker,
)

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def events_of(frames, rate, coding="", settings="backend=cpu"):
    """The first and the last motion of each, in seconds."""
    with Path("raw").open("wb") as file:
        for frame in frames:
            file.write(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420).tobytes())
    height, width = frame.shape[:2]
    source = f"raw ! rawvideoparse format=i420 width={width} height={height} framerate={rate}/1"
    if coding:
        need_elements("avdec_h264")
        raw = f"-f rawvideo -pix_fmt yuv420p -s {width}x{height} -r {rate} -i raw"
        ffmpeg.run(f"{raw} -c:v libx264 -preset veryfast -threads 1 -g {2 * rate} {coding} a.mp4")
        source = "a.mp4 ! qtdemux ! h264parse ! avdec_h264"
    printed = launch(f"filesrc location={source} ! cudamotiondetect {settings} ! fakesink", "-m")
    Path("raw").unlink()
    times = re.findall(r"first-motion=\D*64\)(\d+), last-motion=\D*64\)(\d+)", printed.stdout)
    return [(int(first) / 1e9, int(last) / 1e9) for first, last in times]


def rain(picture, time):
    picture = in_the_dark(picture)
    for x, y in np.random.default_rng(round(1000 * time)).integers(0, (WIDTH, HEIGHT), (4, 2)):
        picture[y : y + 20 * (time > 1), x : x + 4] = 180
    return picture


def shake(picture, time):
    return moved(picture, *(time > 1.5) * np.array([2.5 * np.sin(23 * time), np.cos(31 * time)]))


def cloud(picture, time):
    depth = np.clip((110 * (time - 1.5) - np.arange(WIDTH)) / 90, 0, 1)
    return picture * (1 - 0.4 * depth[:, None])


def gust(picture, time):
    picture = picture.copy()
    picture[:80, 185:] = moved(picture[:80, 185:], (3 if time > 2.5 else 0.3) * np.sin(8 * time))
    return picture


def settling_exposure(picture, time):
    off = np.exp(-time / 0.8)
    return 255 * (picture / 255) ** (1 - 0.3 * off) * (1 + off * np.array([0.7, 0.5, 0.3]))


DISTURBANCES = {
    "rain": rain,
    "shake": shake,
    "cloud": cloud,
    "gust": gust,
    "settling-exposure": settling_exposure,
    "lamp": lambda picture, time: picture * (1 if time >= 2.8 else 0.35),
    "pan": lambda picture, time: moved(picture, np.clip(60 * (time - 1), 0, 70)),
}


def assert_one_walk(events, begins=3, within=0.8):
    ((first, last),) = events
    assert begins <= first <= begins + within
    assert begins + 1.5 <= last <= begins + 4


@pytest.mark.parametrize("rate", [5, 25])
@pytest.mark.parametrize("disturb", DISTURBANCES.values(), ids=DISTURBANCES)
def test_a_disturbance_is_no_event_and_hides_no_walker(disturb, rate):
    assert events_of(shoot(lambda t: disturb(street(), t), 6, rate), rate) == []
    walk = shoot(lambda t: with_walker(disturb(street(), t), t - 3), 6, rate)
    assert_one_walk(events_of(walk, rate))


@pytest.mark.parametrize(
    ("coding", "light", "noise"),
    [("-b:v 30k -maxrate 30k -bufsize 30k", 1, 5), ("-crf 34", 1, 5), ("-b:v 80k", 0.3, 9)],
    ids=["starved", "coarse", "dark"],
)
def test_compression_is_no_event(coding, light, noise):
    frames = shoot(lambda t: with_walker(light * street(), t - 11), 14, 10, lambda t: noise)
    assert_one_walk(events_of(frames, 10, coding), begins=11)


def test_a_rise_of_the_noise_is_no_event():
    frames = shoot(lambda t: in_the_dark(street()), 4, noise_at=lambda t: 2 if t < 2 else 12)
    assert events_of(frames, 25) == []


@pytest.mark.parametrize("rate", [1, 2, 12, 60])
def test_a_walker_is_found_at_any_rate(rate, backend):
    frames = shoot(lambda t: with_walker(street(), t - 3.5), 6.5, rate)
    ((first, last),) = events_of(frames, rate, settings=f"backend={backend}")
    assert (first, last) == pytest.approx((3.5, 5.5), abs=0.5)


@pytest.mark.parametrize("leaves", [0, 4])
def test_a_car_that_leaves_has_one_event_that_ends(leaves):
    def picture(time):
        return with_thing(street(), 120 + 70 * max(time - leaves, 0), 100, 60, 35, 240)

    ((first, last),) = events_of(shoot(picture, 12, 5), 5)
    assert leaves <= first <= leaves + 1
    assert last <= leaves + 4


def test_a_faint_walker_on_rough_ground_is_an_event():
    rough = street() + 14 * blotches(np.random.default_rng(3), 3)

    def picture(time):
        return rough - 28 * with_walker(np.zeros_like(rough), time - 3).any(2, keepdims=True)

    assert_one_walk(events_of(shoot(picture, 6), 25))


@pytest.mark.parametrize(
    ("light", "tint", "noise"),
    [(0.07, 0, 5), (0.04, (4, 0, 0), 1), (0.15, 0, 16)],
    ids=["dark", "tinted", "noisy"],
)
def test_the_night_does_not_blind_it(light, tint, noise):
    def picture(time):
        return with_thing(light * street() + tint, 135 * (time - 3) - 14, color=200)

    assert_one_walk(events_of(shoot(picture, 6, 10, lambda t: noise), 10))


def test_a_blinking_light_hides_no_walker():
    frames = shoot(lambda t: with_walker(street(), t - 3) * (1 - int(4 * t) % 2 / 4), 6)
    assert_one_walk(events_of(frames, 25))


ZONE = "backend=cpu zones=gate:0.4,0.55/0.6,0.8"


@pytest.mark.parametrize(
    "change",
    [
        lambda picture, share: picture + 60 * share,
        lambda picture, share: picture * (1 - 0.4 * share),
        lambda picture, share: in_the_dark(picture) / 0.3 if share else picture,
    ],
    ids=["lamp", "dimming", "infrared"],
)
def test_light_in_a_zone_is_no_event(change):
    colorful = street() * (0.8, 1, 1.2)
    frames = shoot(lambda t: change(colorful, np.clip((t - 2) / 0.4, 0, 1)), 4)
    assert events_of(frames, 25, settings=ZONE) == []


def test_a_dimming_that_the_model_follows_is_one_scene_change():
    frames = list(shoot(lambda t: street() * (1 - 0.4 * np.clip(2 * (t - 1), 0, 1)), 6))
    with source_of(frames, "BGR") as source:
        printed = launch(f"{source} ! cudamotiondetect backend=cpu ! fakesink", "-m").stdout
    assert re.findall(r"\): (scene-change|motion-start)", printed) == ["scene-change"]


def test_a_van_that_covers_a_zone_is_an_event():
    frames = shoot(lambda t: with_thing(street(), 110 * (t - 3) - 30, 85, 128, 96, 40), 8, 5)
    ((first, last),) = events_of(frames, 5, settings=ZONE)
    assert (first, last) == pytest.approx((3.1, 4.6), abs=0.5)


def test_a_dog_that_runs_about_is_one_event():
    def picture(time):
        left, top = 120 + 50 * np.sin(3 * time), 130 + round(20 * np.cos(5 * time))
        return with_thing(street(), left, top, 20 * (time > 3), 14)

    assert events_of(shoot(picture, 15, 5), 5) == [(3.2, 14.8)]


def test_a_dim_figure_that_comes_straight_at_the_camera_is_an_event():
    def picture(time):
        half = round(6 / (1 - 0.1 * min(time - 3, 8))) * (time >= 3)
        return with_thing(0.3 * street(), 128 - half, 130 - 2 * half, 2 * half, 4 * half, 115)

    ((first, _),) = events_of(shoot(picture, 10, 10, lambda t: 4), 10)
    assert 3 <= first <= 4


def test_a_thing_that_stands_ends_its_event_and_starts_another_when_it_goes():
    frames = shoot(lambda t: with_walker(street(), min(t - 2, 1) + max(t - 10, 0)), 12, 10)
    (comes, rests), (goes, _) = events_of(frames, 10)
    assert (comes, rests, goes) == pytest.approx((2.1, 5, 10.1), abs=0.3)


def test_the_ghost_of_a_pale_car_does_not_keep_its_event_open():
    def picture(time):
        return with_thing(street(), 100 + 70 * max(time - 3, 0), 60, 60, 45, 140)

    events = events_of(shoot(picture, 14, 5), 5)
    assert events[0][0] < 5
    assert events[-1][1] < 9


def test_an_animal_at_the_lens_is_an_event():
    fur = (50 + 16 * blotches(np.random.default_rng(2), 4)).repeat(3, 2)
    frames = shoot(lambda t: moved(fur, 12 * np.sin(6 * t)) if 3 <= t < 5 else street(), 8, 5)
    assert_one_walk(events_of(frames, 5))


def test_an_hour_of_changing_light_is_no_event():
    small = cv2.resize(street(), (128, 96), interpolation=cv2.INTER_AREA)

    def picture(time):
        light = 0.65 + 0.4 * np.cos(time / 500 + np.arange(128)[:, None] / 200)
        return with_thing(small * light, 30 * (time - 3570) - 10, 55, 10, 24)

    ((first, _),) = events_of(shoot(picture, 3600, 2, lambda t: 4), 2, "-crf 30")
    assert 3570 <= first <= 3571
