"""Files as people have them: what probe says of them, how they look, and their damage."""

import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from cudamotion import VideoError, VideoReader, probe
from support import ffmpeg, need_decoder_for, need_elements, run
from support.clips import numbers
from support.ffmpeg import X264, X265

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

FRAGMENTS = "-movflags frag_keyframe+empty_moov"


@pytest.fixture(autouse=True)
def software_decoders():
    need_elements("avdec_h264")


def read(path, device="cpu", **options):
    return VideoReader(path, device=device, **options).read_all().numpy()


def piped(options, name):
    """As written to a pipe, where a muxer cannot go back to fill in sizes and durations."""
    Path(name).write_bytes(ffmpeg.run(f"-i {ffmpeg.make(f'{X264} source.mp4')} {options} -"))
    return Path(name)


@pytest.mark.parametrize(
    ("make", "codec"),
    [
        (lambda: ffmpeg.make(f"{X264} {FRAGMENTS}+skip_trailer a.mp4"), "h264"),
        (lambda: ffmpeg.make(f"-f lavfi -i sine=d=24:r=8000 {X264} a.mp4"), "h264"),
        (lambda: ffmpeg.make(f"-f lavfi -i sine=d=6:r=8000 {X265} a.mkv"), "hevc"),
        (lambda: ffmpeg.make(f"{X264} -output_ts_offset 95442 a.ts"), "h264"),
        (lambda: piped("-c:v libvpx -g 12 -sc_threshold 0 -f webm", "a.webm"), "vp8"),
        (
            lambda: piped("-c:v mpeg4 -g 12 -sc_threshold 1000000000 -q:v 2 -f avi", "a.avi"),
            "mpeg4",
        ),
    ],
    ids=["fragments", "long-sound", "sound", "clock-wraps", "piped-webm", "piped-avi"],
)
def test_the_figures_are_the_video_tracks_own(make, codec):
    path = make()
    info = probe(path)
    assert (info.num_frames, info.duration, info.frame_rate) == (60, 2.4, 25)
    assert (info.size, info.codec, info.bit_depth) == ((192, 144), codec, 8)
    assert (info.rotation, info.streams, info.key_frames) == (0, 1, (0, 12, 24, 36, 48))
    assert numbers(read(path)) == list(range(60))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_a_rate_of_television_is_exact(name):
    info = probe(ffmpeg.make(f"{X264} {name}", rate="30000/1001"))
    assert (info.frame_rate, info.duration) == (30000 / 1001, pytest.approx(2.002, abs=1e-9))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate(name):
    only = "\"select='lt(n,20)+not(mod(n,5))'\""
    path = ffmpeg.make(f"-vf {only} -fps_mode vfr {X264} {name}")
    kept = [*range(20), *range(20, 60, 5)]
    reader = VideoReader(path, device="cpu")
    assert reader.read_all().timestamps == pytest.approx(np.divide(kept, 25))
    assert numbers(reader.frames_at_times([0.79, 0.8, 0.99, 1.0, 2.21])) == [19, 20, 20, 25, 55]
    assert reader.frame_rate * reader.duration == pytest.approx(len(kept))


@pytest.mark.parametrize(
    ("options", "depth"),
    [
        (f"-pix_fmt yuv420p10le {X264} a.mp4", 10),
        (f"-pix_fmt yuv420p12le {X265} a.mkv", 12),
        ("-pix_fmt yuv420p10le -c:v libvpx-vp9 -cpu-used 8 a.webm", 10),
        ("-pix_fmt yuv420p10le -c:v libaom-av1 -cpu-used 8 a.mp4", 10),
        ("-c:v prores a.mov", 10),
    ],
)
def test_the_depth(options, depth):
    assert probe(ffmpeg.make(options, 2)).bit_depth == depth


def test_a_track_that_was_copied_from_mp4_into_avi(backend):
    source = ffmpeg.make(f"{X264} a.mp4")
    ffmpeg.run(f"-i {source} -c copy a.avi")
    assert probe("a.avi") == probe(source)
    assert np.array_equal(read("a.avi", backend, start=1), read(source, backend, start=1))


@pytest.mark.parametrize("size", [(194, 146), (195, 145)])
@pytest.mark.parametrize("name", ["a.y4m", "a.mkv", "a.avi"])
def test_raw_video_whose_rows_are_no_multiple_of_four_bytes(name, size, backend):
    need_elements("y4mdec")
    need_decoder_for("ffv1")
    source = ffmpeg.make(f"-vf scale={size[0]}:{size[1]} -c:v ffv1 -pix_fmt yuv420p source.mkv", 5)
    ffmpeg.run(f"-i {source} {'' if name == 'a.y4m' else '-c:v rawvideo'} {name}")
    assert np.array_equal(
        read(name, backend, method="nearest"), read(source, backend, method="nearest")
    )


def test_a_large_raw_mov_with_its_index_at_the_end():
    """GStreamer's demuxer reads this one, and keeps no more than 10 MB on its way to the index."""
    path = ffmpeg.make("-vf scale=768:576 -c:v rawvideo -pix_fmt uyvy422 a.mov", 16)
    assert numbers(VideoReader(path, device="cpu").frames_at([15, 0, 7])) == [15, 0, 7]


def test_grey_of_12_bits_is_an_error_and_no_crash():
    with pytest.raises(VideoError, match="cannot decode grey video of 12 bits"):
        read(ffmpeg.make(f"-pix_fmt gray12le {X265} a.mp4", 2))


def test_a_single_frame():
    info = probe(ffmpeg.make(f"{X264} a.mp4", 1))
    assert (info.num_frames, info.frame_rate, info.duration) == (1, 25, 0.04)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_pixels_that_are_not_square(name):
    path = ffmpeg.make(f"-vf setsar=2 {X264} {name}", 2)
    assert read(path).shape[2:] == (144, 192)
    assert read(path, size=(192, None)).shape[2:] == (72, 192)
    assert read(path, short_side=36).shape[2:] == (36, 96)


@pytest.mark.parametrize("mirror", ["", "hflip", "vflip"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("name", ["turned.mp4", "turned.mkv", "sei.h264", "sei.ts", "sei.mp4"])
def test_frames_are_turned_as_ffmpeg_turns_them(name, degrees, mirror):
    source = ffmpeg.make(f"{X264} a.mp4", 1)
    if name.startswith("sei"):
        flip = {"": "", "hflip": ":flip=horizontal", "vflip": ":flip=vertical"}[mirror]
        message = f"h264_metadata=display_orientation=insert:rotate={degrees}{flip}"
        ffmpeg.run(f"-i {source} -c copy -bsf:v h264_mp4toannexb,{message} {name}")
    else:
        ffmpeg.need_option("-display_rotation")
        flip = f"-display_{mirror}" if mirror else ""
        ffmpeg.run(f"-display_rotation {degrees} {flip} -i {source} -c copy {name}")
    info = probe(name)
    assert info.size == ((144, 192) if degrees % 180 else (192, 144))
    assert mirror or info.rotation == -degrees % 360
    assert np.abs(read(name) - ffmpeg.shown(name, info.size).astype(int)).mean() < 2


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_crop_at_the_left_and_the_top(codec, backend):
    """libav takes its first frames' buffers from another pool than those of later ones."""
    source = ffmpeg.make(f"{X264 if codec == 'h264' else X265} a.mp4", 40, (320, 240))
    ffmpeg.run(f"-i {source} -c copy -bsf:v {codec}_metadata=crop_left=6:crop_top=10 cropped.mp4")
    cropped = read("cropped.mp4", backend)
    assert np.array_equal(read("cropped.mp4", backend), cropped)  # with the kept decoder
    assert probe("cropped.mp4").size == (314, 230)
    # At the new edges, chroma has other neighbours.
    assert np.array_equal(cropped[:, :, 2:, 2:], read(source, backend)[:, :, 12:, 8:])


def test_vp8_is_bt601_at_any_size():
    path = ffmpeg.make("-c:v libvpx a.webm", 1, (64, 600))
    assert np.array_equal(read(path), read(path, color_matrix="bt601"))
    assert not np.array_equal(read(path), read(path, color_matrix="bt709"))


def test_vp8_frames_that_are_never_shown():
    options = "-c:v libvpx -auto-alt-ref 1 -lag-in-frames 16 -crf 4 -b:v 2M"
    ffmpeg.make(f"{options} -pass 1 -f null null")
    path = ffmpeg.make(f"{options} -pass 2 a.webm")
    assert len(ffmpeg.run(f"-i {path} -c copy -f framecrc -").split(b"\n0,")) - 1 > 60
    assert numbers(read(path)) == list(range(60))
    assert numbers(VideoReader(path, device="cpu").frames_at([41, 17])) == [41, 17]


def test_a_gif():
    need_decoder_for("gif")
    need_elements("avdemux_gif", "avdec_gif")
    assert numbers(read(ffmpeg.make("a.gif", 9))) == list(range(9))
    assert probe("a.gif").codec == "gif"
    script = (
        "import cudamotion as c, os; c.probe('a.gif'); print(len(os.listdir('/proc/self/task')))"
    )
    assert run(sys.executable, "-c", script).stdout == "1\n"


DAMAGED = {
    "mp4": f"{X264} -movflags faststart a.mp4",
    "fragments": f"{X264} {FRAGMENTS} a.mp4",
    "mpeg4": "-c:v mpeg4 -q:v 2 -movflags faststart a.mp4",
    "vp9": "-c:v libvpx-vp9 -cpu-used 8 -crf 4 -b:v 0 -movflags faststart a.mp4",
    "matroska": f"{X264} a.mkv",
    "avi": "-c:v mpeg4 -q:v 2 a.avi",
    "ts": f"{X264} a.ts",
    "program": "-c:v mpeg2video -q:v 2 a.mpg",
    "flv": f"{X264} a.flv",
    "ivf": "-c:v libvpx -crf 4 -b:v 2M a.ivf",
    "asf": "-c:v wmv2 -q:v 2 a.wmv",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_stretch_of_zeros_is_never_a_shorter_clip(name):
    path = ffmpeg.make(DAMAGED[name])
    data = path.read_bytes()
    for first, last in [(0.5, 1), (0.45, 0.65)]:
        first, last = int(len(data) * first), int(len(data) * last)
        path.write_bytes(data[:first] + bytes(last - first) + data[last:])
        with pytest.raises(VideoError, match=f"Cannot read {path}: It is (damaged|cut off)"):
            read(path)


@pytest.mark.parametrize(
    ("options", "header", "which", "damage"),
    [
        (f"{X264} a.avi", b"\0\0\1\x65", 0, bytes(40)),
        (f"{X264} -bf 0 a.mkv", b"\x81\0\x28\0", 0, b"\x85"),
        ("-c:v mpeg2video -q:v 2 a.mov", b"\0\0\1\0", 7, b"\xff" * 4),
    ],
    ids=["first-slice", "track-number", "picture-header"],
)
def test_a_frame_without_its_header_is_missed(options, header, which, damage):
    data = bytearray(ffmpeg.make(options).read_bytes())
    at = [found.start() for found in re.finditer(re.escape(header), data)][which]
    data[at : at + len(damage)] = damage
    with pytest.raises(VideoError, match="It is damaged"):
        read(data)


@pytest.mark.parametrize("name", DAMAGED)
def test_random_damage_gives_frames_or_an_error(name):
    need_decoder_for(DAMAGED[name])
    data = ffmpeg.make(DAMAGED[name], 14).read_bytes()
    dice, outcomes = random.Random(name), set()
    for _ in range(25):
        damaged = bytearray(data)
        for _ in range(dice.randint(1, 4)):
            at = dice.randrange(min(len(data), dice.choice([300, 1200, len(data)])))
            damaged[at] = dice.choice([0, 255, dice.randrange(256)])
        try:
            reader = VideoReader(damaged, device="cpu", size=(16, 16), num_frames=4, pad="repeat")
            outcomes.add(reader.read_all().shape)
        except VideoError:
            pass
    assert outcomes == {(4, 3, 16, 16)}
