"""The twins of the clean-up and the detector, against OpenCV and on scenes with a known answer."""

import json
import subprocess
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from support import BUILD, assert_same, noise, plane_shapes, process, sample_type, scene

WARM_UP = 10
WIDTH, HEIGHT = 640, 360


def planes_of(frame):
    return frame if isinstance(frame, list) else [frame]


def detect(frames, format="GRAY8", *options):
    height, width = planes_of(frames[0])[0].shape[:2]
    output = subprocess.run(
        [BUILD / "tests/run-detector", format, str(width), str(height), *options],
        input=b"".join(plane.tobytes() for frame in frames for plane in planes_of(frame)),
        stdout=subprocess.PIPE,
        check=True,
        timeout=300,
    ).stdout
    results = [SimpleNamespace(**json.loads(line)) for line in output.splitlines()]
    assert len(results) == len(frames)
    return results


def zone(kind, points):
    return f"{kind}={','.join(str(value) for point in points for value in point)}"


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def where(results, field):
    return [index for index, result in enumerate(results) if getattr(result, field)]


def assert_boxes(result, expected, tolerance=2):
    """Compares the edges of boxes (x, y, width, height)."""
    edges = [
        sorted((x, y, x + w, y + h) for x, y, w, h, *_ in boxes)
        for boxes in (result.boxes, expected)
    ]
    assert len(edges[0]) == len(edges[1]), result.boxes
    assert np.abs(np.subtract(*edges)).max() <= tolerance, result.boxes


def clean(raw, watched=True):
    """The clean-up as docs/numerics.md words it."""

    def majority(mask):
        return cv2.medianBlur(mask, 3)

    def square(side):
        return np.ones((side, side), np.uint8)

    padded = np.pad(raw * watched, 16)
    sure = majority(majority(np.uint8(padded == 255)))
    kept = majority(np.uint8(padded > 0)) & cv2.dilate(sure, square(9))
    return cv2.morphologyEx(kept, cv2.MORPH_CLOSE, square(11))[16:-16, 16:-16] * watched * 255


def blobs(width, height, seed, grain=6, share=0.2):
    """A random mask with regions of all sizes."""
    rng = np.random.default_rng(seed)
    coarse = rng.random((height // grain + 2, width // grain + 2), np.float32)
    field = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return (field > 1 - share) ^ (rng.random((height, width)) < 0.03)


@pytest.mark.parametrize("size", [(1, 1), (15, 40), (33, 97), (98, 66), (200, 193)])
def test_cleanup_equals_opencv(size):
    frames = [np.full((size[1], size[0], 3), 120, np.uint8) for _ in range(12)]
    for index, frame in enumerate(frames[1:]):
        frame[blobs(*size, seed=index, grain=9, share=0.4)] = 80
        frame[blobs(*size, seed=index + 50, share=0.04 * index)] = (250, 20, 20 * index)
    raw = process(frames, "BGR", "cudamog2 learning-rate=0.001", "GRAY8")
    cleaned = process(frames, "BGR", "cudamog2 learning-rate=0.001 cleanup=true", "GRAY8")
    assert_same(cleaned, [clean(mask) for mask in raw])
    assert size == (1, 1) or cleaned[-1].any()


@pytest.mark.parametrize("shadow", [0, 200, 255])
def test_cleanup_takes_shadows_as_they_are_labelled(shadow):
    element = f"cudamog2 shadow-value={shadow}"
    raw = process(scene(), "BGR", element, "GRAY8")
    cleaned = process(scene(), "BGR", f"{element} cleanup=true", "GRAY8")
    assert_same(cleaned, [clean(mask) for mask in raw])


def test_cleanup_shapes_the_foreground_and_not_the_background():
    frames = scene()[:40]
    masks = process(frames, "BGR", "cudamog2 cleanup=true", "GRAY8")
    assert_same(
        process(frames, "BGR", "cudamog2 cleanup=true output=foreground"),
        [frame & mask[..., None] for frame, mask in zip(frames, masks, strict=True)],
    )
    assert_same(
        process(frames, "BGR", "cudamog2 cleanup=true output=background"),
        process(frames, "BGR", "cudamog2 output=background"),
    )


def inside(points, width, height):
    y, x = (np.mgrid[:height, :width] + 0.5) / np.array([height, width])[:, None, None]
    odd = np.zeros((height, width), bool)
    for (x0, y0), (x1, y1) in zip(points, points[1:] + points[:1], strict=True):
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
    return odd


def spiral(width, height, step=16):
    mask = np.zeros((height, width), np.uint8)
    left, top, right, bottom = 2, 2, width - 3, height - 3
    points = [(left, top)]
    while right - left > 2 * step and bottom - top > 2 * step:
        points += [(right, top), (right, bottom), (left, bottom), (left, top + step)]
        left, top, right, bottom = left + step, top + step, right - step, bottom - step
    return cv2.polylines(mask, [np.array(points)], False, 1, 2) > 0


def dots(width, height, side=5, pitch=17):
    y, x = np.mgrid[:height, :width]
    return (x % pitch < side) & (y % pitch < side)


def checkerboard(width, height, side=16):
    y, x = np.mgrid[:height, :width]
    return (x // side + y // side) % 2 == 0


STAR = [(0.5, 0.013), (0.807, 0.97), (0.011, 0.36), (0.993, 0.371), (0.19, 0.95)]
COMB = [(0.1013 + i / 301, 0.987 if i % 2 else 0.011) for i in range(32)]


@pytest.mark.parametrize("size", [(640, 360), (333, 517), (65, 33)])
@pytest.mark.parametrize("min_area", [0, 0.001])
@pytest.mark.parametrize(
    "zones", [[], [("ignore", COMB), ("watch", STAR), ("watch", rectangle(0, 0, 0.4, 1))]]
)
def test_regions_equal_opencv(size, min_area, zones):
    masks = [blobs(*size, seed, share=0.03 * (seed + 1)) for seed in range(6)]
    masks += [spiral(*size), dots(*size), checkerboard(*size), np.zeros_like(masks[0])]
    frames = [np.uint8(30 + 170 * mask) for mask in [masks[-1]] * WARM_UP + masks]
    results = detect(frames, "GRAY8", f"min_area={min_area}", *(zone(*z) for z in zones))

    areas = [inside(points, *size) for _, points in zones]
    watched = (areas[1] | areas[2]) & ~areas[0] if zones else np.ones_like(masks[0])
    for mask, result in zip(masks, results[WARM_UP:], strict=True):
        cleaned = clean(np.uint8(mask) * 255, watched)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(cleaned, connectivity=8)
        first = dict(zip(*np.unique(labels, return_index=True), strict=True))
        touched = [set(np.unique(labels[area])) for area in areas]
        regions = [
            [*stats[label], sum(1 << z for z in range(1, len(zones)) if label in touched[z])]
            for label in sorted(range(1, count), key=lambda i: (-stats[i, 4], first[i]))
            if stats[label, 4] >= round(min_area * mask.size)
        ]
        assert result.boxes == regions[:64]
        assert result.moving == sum(region[4] for region in regions)
        assert result.zones == np.bitwise_or.reduce([0] + [region[5] for region in regions])
        assert result.watched == watched.sum()


def room(width=WIDTH, height=HEIGHT):
    """BGR in floating point, with texture and colour."""
    rng = np.random.default_rng(7)
    coarse = rng.uniform(40, 150, (9, 16, 1)) + rng.uniform(-25, 25, (9, 16, 3))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_NEAREST)


def film(pictures, format, sigma=2):
    """What a camera makes of BGR pictures. Each sample that it stores has noise of its own."""
    rng = np.random.default_rng(3)
    # Each picture takes another stretch of this, as drawing noise is slower than the detector.
    grain = np.rint(rng.standard_normal(1 << 21, np.float32) * sigma).astype(np.int16)

    def noisy(plane):
        start = rng.integers(len(grain) - plane.size)
        speckled = plane + grain[start : start + plane.size].reshape(plane.shape)
        return np.clip(speckled, 0, 255).astype(np.uint8)

    def shoot(picture):
        bgr = np.clip(picture, 0, 255).astype(np.uint8)
        if format == "I420":
            samples = noisy(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)).ravel()
            return [samples[: bgr.size // 3].reshape(bgr.shape[:2]), samples[bgr.size // 3 :]]
        return noisy(bgr if format == "BGR" else cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))

    return [shoot(picture) for picture in pictures]


def with_square(picture, x, y, side, level):
    picture = picture.copy()
    picture[y : y + side, x : x + side] = level
    return picture


def gray(picture):
    return np.repeat(picture @ [[0.114], [0.587], [0.299]], 3, axis=2)


each_kind = pytest.mark.parametrize("format", ["GRAY8", "BGR", "I420"])


@each_kind
@pytest.mark.parametrize("sigma", [0, 3])
def test_a_still_scene_never_moves(format, sigma):
    results = detect(film([room()] * 40, format, sigma), format)
    assert where(results, "settling") == list(range(WARM_UP))
    assert where(results, "moving") == where(results, "scene_change") == []


@each_kind
def test_night_noise_and_then_an_object(format):
    night = np.full((HEIGHT, WIDTH, 3), 20.0)
    pictures = [night] * 40 + [with_square(night, 300, 100, 40, 80)] * 20
    results = detect(film(pictures, format, sigma=6), format)
    assert where(results, "moving") == list(range(40, 60))
    assert where(results, "scene_change") == []
    for result in results[40:]:
        assert_boxes(result, [(300, 100, 40, 40)])


@each_kind
@pytest.mark.parametrize("level", [60, 220])
def test_two_squares_in_speckle(format, level):
    rng = np.random.default_rng(5)
    pictures, squares = [], []
    for t in range(40):
        picture = np.full((HEIGHT, WIDTH, 3), 110.0)
        squares.append([(50 + 3 * t, 61, 32, 32), (500, 300 - 4 * t, 32, 32)])
        for x, y, side, _ in squares[-1] if t >= 20 else []:
            picture = with_square(picture, x, y, side, level)
        specks = rng.random((HEIGHT, WIDTH)) < 0.005
        picture[specks] = rng.integers(0, 2, (specks.sum(), 3)) * 255
        pictures.append(picture)
    results = detect(film(pictures, format, sigma=0), format)
    assert where(results, "moving") == list(range(20, 40))
    for result, expected in zip(results[20:], squares[20:], strict=True):
        assert_boxes(result, expected)


@each_kind
@pytest.mark.parametrize("start, length", [(4, 1), (20, 1), (20, 3)])
def test_a_flash_is_nothing(format, start, length):
    pictures = [room()] * start + [room() + 100] * length + [room()] * 20
    results = detect(film(pictures, format), format)
    assert where(results, "moving") == where(results, "scene_change") == []
    assert not results[-1].settling


CHANGES = {
    "brighter at once": lambda p: [p + 60],
    "brighter over 5 frames": lambda p: [p + 12 * i for i in range(1, 6)],
    "darker": lambda p: [p * 0.4],
    "exposure": lambda p: [p * 1.12],
    "infrared": lambda p: [gray(p)],
    "another view": lambda p: [p[::-1, ::-1]],
}


@each_kind
@pytest.mark.parametrize("change", CHANGES)
def test_a_scene_change_is_reported_once_and_is_no_motion(format, change):
    steps = CHANGES[change](room())
    pictures = [room()] * 20 + steps + [steps[-1]] * (30 - len(steps))
    pictures += [with_square(steps[-1], 200, 150, 40, 255)] * 15
    results = detect(film(pictures, format), format)
    changes = where(results, "scene_change")
    if (format, change) in [("GRAY8", "infrared"), ("GRAY8", "exposure")]:
        assert len(changes) <= 1
    else:
        assert changes == [23]
    assert where(results, "moving") == list(range(50, 65))
    assert_boxes(results[-1], [(200, 150, 40, 40)])


@pytest.mark.parametrize(
    "columns, tint, sigma", [(130, 40, 2), (20, 40, 2), (60, 20, 0), (WIDTH, 3, 0)]
)
def test_infrared_in_a_scene_with_little_colour(columns, tint, sigma):
    day = gray(room())
    day[:, :columns] += (tint, 0, -tint)
    results = detect(film([day] * 20 + [gray(day)] * 20, "BGR", sigma), "BGR")
    assert where(results, "scene_change") == [23]
    assert where(results, "moving") == []


@pytest.mark.parametrize("level", [30, 220])
def test_covering_the_only_colour_is_motion(level):
    day = with_square(gray(room()), 100, 100, 80, (60, 100, 160))
    results = detect(film([day] * 20 + [with_square(day, 90, 90, 100, level)] * 10, "BGR"), "BGR")
    assert where(results, "moving") == list(range(20, 30))
    assert where(results, "scene_change") == []


@each_kind
@pytest.mark.parametrize("clipped, step", [(300, 60), (-100, -30)])
@pytest.mark.parametrize("rows", [160, 230])
def test_a_clipped_part_does_not_hide_a_scene_change(format, clipped, step, rows):
    before = room()
    before[:rows] = clipped
    results = detect(film([before] * 20 + [before + step] * 20, format), format)
    assert where(results, "scene_change") == [23]
    assert where(results, "moving") == []


@pytest.mark.parametrize("ground", [0, 255])
def test_a_large_object_on_a_clipped_ground_is_motion(ground):
    wall = np.full((HEIGHT, WIDTH, 3), float(ground))
    results = detect(film([wall] * 15 + [with_square(wall, 9, 20, 320, 128)] * 10, "BGR"), "BGR")
    assert where(results, "moving") == list(range(15, 25))
    assert where(results, "scene_change") == []


@each_kind
@pytest.mark.parametrize("slope", [0.03, 0.1, 0.3, 1, 3])
def test_slow_light_is_no_motion(format, slope):
    start = room(160, 90)
    pictures = [start + min(max(t - 20, 0) * slope, 60) for t in range(500)]
    results = detect(film(pictures, format), format)
    assert where(results, "moving") == []
    assert len(where(results, "scene_change")) <= (slope > 0.1)
    assert not results[-1].settling


def test_slow_light_on_a_part_is_no_motion():
    pictures = [room(160, 90) for _ in range(300)]
    for t, picture in enumerate(pictures):
        picture[:20] += 0.1 * t
    results = detect(film(pictures, "BGR"), "BGR")
    assert where(results, "moving") == where(results, "scene_change") == []


def test_traffic_that_moves_the_exposure_is_motion():
    road = room(160, 90)
    pictures = [road] * 15 + [with_square(road + 2.5, 2 * t, 5, 70, 0) for t in range(40)]
    results = detect(film(pictures, "BGR"), "BGR")
    assert where(results, "moving") == list(range(15, 55))
    assert where(results, "scene_change") == []


def test_flicker_does_not_blind_it():
    start = room(160, 90)
    pictures = [start + 5 * (-1) ** t for t in range(150)]
    pictures[-1] = with_square(pictures[-1], 50, 20, 30, 255)
    results = detect(film(pictures, "BGR"), "BGR")
    assert where(results, "moving") == [149]
    assert where(results, "scene_change") == []


@each_kind
def test_a_large_object_is_motion(format):
    wall = np.full((HEIGHT, WIDTH, 3), 160.0)
    pictures = [wall] * 15 + [with_square(wall, 8 * t, 20, 320, (0, 0, 200)) for t in range(40)]
    results = detect(film(pictures + [wall] * 5, format), format)
    assert where(results, "moving") == list(range(15, 55))
    assert where(results, "scene_change") == []


@pytest.mark.parametrize("right", [0.25, 0.8])
def test_an_ignored_zone_is_neither_motion_nor_a_scene_change(right):
    pictures = [room() for _ in range(50)]
    for t, picture in enumerate(pictures):
        picture[:, : int(right * WIDTH)] = t // 6 * 90 % 256
    results = detect(film(pictures, "BGR"), "BGR", zone("ignore", rectangle(0, 0, right, 1)))
    assert where(results, "moving") == where(results, "scene_change") == []
    assert where(results, "settling") == list(range(WARM_UP))


def test_pure_noise_is_never_judged():
    results = detect([noise("BGR", WIDTH, HEIGHT, seed) for seed in range(30)], "BGR")
    assert where(results, "settling") == list(range(30))
    assert where(results, "moving") == where(results, "scene_change") == []


def test_sensitivity_sets_the_least_contrast():
    wall = np.full((90, 160), 100, np.uint8)
    contrasts = [6, 12, 24, 48]
    frames = [wall] * WARM_UP
    frames += [with_square(wall, 40 * i, 30, 20, 100 + c) for i, c in enumerate(contrasts)]
    for sensitivity, least in [(0, 48), (0.5, 24), (1, 12)]:
        results = detect(frames, "GRAY8", f"sensitivity={sensitivity}")[WARM_UP:]
        assert [bool(result.boxes) for result in results] == [c >= least for c in contrasts]


@pytest.mark.parametrize(
    "width, height, watched",
    [
        (1920, 1080, 640 * 360),
        (1080, 1920, 360 * 640),
        (768, 576, 640 * 480),
        (999, 998, 640 * 639),
    ],
)
def test_boxes_are_in_the_source_and_memory_is_bounded(width, height, watched):
    wall = np.full((height, width, 3), 20, np.uint8)
    last = with_square(with_square(wall, 301, 200, 40, 80), width - 90, height - 90, 90, 200)
    result = detect([wall] * WARM_UP + [last], "BGR")[-1]
    assert_boxes(result, [(301, 200, 40, 40), (width - 90, height - 90, 90, 90)], tolerance=3)
    assert result.boxes[0][0] + result.boxes[0][2] == width
    assert result.boxes[0][1] + result.boxes[0][3] == height
    assert result.watched == watched
    assert result.bytes_held < 40e6


def outline(area):
    return area & ~(cv2.erode(np.uint8(area), np.ones((5, 5)), borderValue=0) > 0)


# The samples of green, red and yellow, plane by plane.
YUV = np.array([[145, 54, 34], [81, 90, 240], [210, 16, 146]])
RGB = np.array([[0, 255, 0], [255, 0, 0], [255, 255, 0]])
OPAQUE = np.full((3, 1), 255)
INKS = {
    "GRAY8": [np.array([[150], [76], [226]])],
    "NV12": [YUV[:, :1], YUV[:, 1:]],
    "YV12": [YUV[:, :1], YUV[:, 2:], YUV[:, 1:2]],
    "Y42B": [YUV[:, :1], YUV[:, 1:2], YUV[:, 2:]],
    "P010_10LE": [YUV[:, :1] * 256, YUV[:, 1:] * 256],
    "I420_10LE": [YUV[:, :1] * 4, YUV[:, 1:2] * 4, YUV[:, 2:] * 4],
    "BGR": [RGB[:, ::-1]],
    "ARGB": [np.hstack([OPAQUE, RGB])],
    "GBR": [RGB[:, 1:2], RGB[:, 2:], RGB[:, :1]],
    "RGBA64_LE": [np.hstack([RGB, OPAQUE]) * 257],
}


@pytest.mark.parametrize("format", INKS)
@pytest.mark.parametrize("scale", [1, 3])
def test_drawing(format, scale, tmp_path):
    width, height = 101, 63
    unit = {"P010_10LE": 256, "I420_10LE": 4, "RGBA64_LE": 257}.get(format, 1)
    shapes = plane_shapes(format, width * scale, height * scale)
    rng = np.random.default_rng(0)
    still = [(rng.integers(60, 64, shape) * unit).astype(sample_type(format)) for shape in shapes]
    last = [with_square(still[0], 21 * scale, 14 * scale, 30 * scale, 200 * unit), *still[1:]]
    watch, ignore = rectangle(0.1, 0.1, 1, 1), [(0.6, 0.2), (0.97, 0.5), (0.7, 0.9)]
    options = [zone("watch", watch), zone("ignore", ignore), f"analysis_width={width}"]
    result = detect([still] * WARM_UP + [last], format, *options, f"draw={tmp_path}/out")[-1]
    assert_boxes(result, [(21 * scale, 14 * scale, 30 * scale, 30 * scale)], tolerance=0)

    box = with_square(np.zeros((height, width), bool), 21, 14, 30, True)
    lines = [
        outline(area) for area in (inside(watch, width, height), inside(ignore, width, height), box)
    ]
    track_1 = [[0, 1, 0], [1, 1, 0], [0, 1, 0], [0, 1, 0], [1, 1, 1]]
    lines[2][2:12, 21:27] = np.kron(track_1, np.ones((2, 2)))
    drawn = np.fromfile(tmp_path / "out", sample_type(format)).reshape(WARM_UP + 1, -1)
    for frame, got, n_inks in [(still, drawn[0], 2), (last, drawn[-1], 3)]:
        expected, slack = [], []
        for plane, inks in zip(frame, INKS[format], strict=True):
            plane, painted = plane.astype(int), np.zeros(plane.shape, bool)
            down, across = (round(shapes[0][i] / plane.shape[i]) for i in range(2))
            for thin, ink in zip(lines[:n_inks], inks, strict=False):
                line = thin.repeat(scale, 0).repeat(scale, 1)[::down, ::across]
                plane[line], painted[line] = ink, True
            expected.append(plane.ravel())
            slack.append(painted.ravel() * (unit // 2))
        assert (np.abs(got - np.concatenate(expected)) <= np.concatenate(slack)).all()
