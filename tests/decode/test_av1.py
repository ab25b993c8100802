"""cmav1dec against FFmpeg, on clips that libaom encodes."""

import functools
import hashlib
import json
import shutil
import struct
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from support import BUILD, need_elements, output_of, run

CAPS = "caps=video/x-av1,stream-format=obu-stream,alignment=tu"
COUNT, KEY_EVERY = 12, 4
SEQUENCE_HEADER, DELIMITER = 1, 2

Frame = namedtuple("Frame", "pts md5 format size colorimetry site memory")


@pytest.fixture(autouse=True)
def tools(in_an_empty_folder):
    need_elements("cmav1dec")
    if not has_libaom():
        pytest.skip("needs ffmpeg with libaom-av1")


@functools.cache
def has_libaom():
    return shutil.which("ffmpeg") and "libaom-av1" in ffmpeg("-encoders")


def ffmpeg(*arguments):
    return run("ffmpeg", "-nostdin", "-y", "-v", "error", *arguments).stdout


Clip = namedtuple("Clip", "file packets md5s")


@functools.cache
def encode(pixels="yuv420p", size="98x66", options=""):
    """An IVF file, its packets, and the sums of the frames that FFmpeg decodes from it."""
    ffmpeg(
        *f"-f lavfi -i testsrc2=size=128x96,scale={size} -frames:v {COUNT} -pix_fmt {pixels} "
        f"-c:v libaom-av1 -cpu-used 8 -g {KEY_EVERY} -keyint_min {KEY_EVERY} {options} "
        "clip.ivf".split()
    )
    file, at, packets = Path("clip.ivf").read_bytes(), 32, []
    while at < len(file):
        (length,) = struct.unpack_from("<I", file, at)
        packets.append(file[at + 12 : at + 12 + length])
        at += 12 + length
    lines = ffmpeg("-i", "clip.ivf", "-f", "framemd5", "-").splitlines()
    md5s = [line.split()[-1] for line in lines if not line.startswith("#")]
    assert len(packets) == len(md5s) == COUNT
    return Clip(file, packets, md5s)


def saved(clip):
    Path("clip.ivf").write_bytes(clip.file)
    return "clip.ivf"


def units(packet):
    """Each unit of a packet, as its type and its bytes. All have a size and no extension."""
    while packet:
        end = next(i for i in range(1, 9) if packet[i] < 128) + 1
        end += sum((byte & 127) << 7 * i for i, byte in enumerate(packet[1:end]))
        yield packet[0] >> 3, packet[:end]
        packet = packet[end:]


def without(kinds, packet):
    return b"".join(unit for kind, unit in units(packet) if kind not in kinds)


def pts_of(index):
    """Uneven, so that no frame rate could give them."""
    return 1_000_003 + 40_000_000 * index + 7_919 * index**2


def steps(packets, indices=None, first=0):
    for index in indices or range(len(packets)):
        path = Path(hashlib.md5(packets[index]).hexdigest())
        path.write_bytes(packets[index])
        yield f"{'delta' if index % KEY_EVERY else 'key'}={pts_of(first + index)}:{path}"


def feed(*script, settings="max-threads=4"):
    """The frames since the last flush, and the other lines."""
    program, env = BUILD / "tests/feed-av1", {"G_DEBUG": "fatal-criticals"}
    lines = run(program, f"cmav1dec {settings}", *script, env=env).stdout
    rows = [line.split() for line in lines.split("flushed\n")[-1].splitlines()]
    frames = [Frame(int(row[1]), *row[2:]) for row in rows if row[0] == "frame"]
    return frames, [" ".join(row) for row in rows if row[0] != "frame"]


def decode(*script, **options):
    frames, complaints = feed(*script, **options)
    assert complaints == []
    return frames


def assert_shows(frames, clip, indices=range(COUNT)):
    assert [(f.pts, f.md5) for f in frames] == [(pts_of(i), clip.md5s[i]) for i in indices]


@pytest.mark.parametrize(
    ("pixels", "format"),
    [
        ("yuv420p", "I420"),
        ("yuv422p", "Y42B"),
        ("yuv444p", "Y444"),
        ("gbrp", "GBR"),
        ("gray", "GRAY8"),
        *(
            (f"{pixels}{bits}le", f"{format}_{bits}LE")
            for pixels, format in [
                ("yuv420p", "I420"),
                ("yuv422p", "I422"),
                ("yuv444p", "Y444"),
                ("gbrp", "GBR"),
            ]
            for bits in (10, 12)
        ),
    ],
)
def test_each_format_wrapped_and_copied(pixels, format):
    clip = encode(pixels, "99x67")
    for neighbour, memory in ((["meta"], "wrapped"), ([], "copied")):
        frames = decode(*neighbour, CAPS, *steps(clip.packets), "eos")
        assert_shows(frames, clip)
        assert {(f.format, f.size, f.memory) for f in frames} == {(format, "99x67", memory)}


def test_deep_monochrome_gets_neutral_chroma():
    script, expected = [], []
    for bits in (10, 12):
        clip = encode(f"gray{bits}le")
        ffmpeg("-i", saved(clip), "-f", "rawvideo", "luma")
        chroma = np.full(2 * 49 * 33, 1 << bits - 1, "<u2").tobytes()
        script += steps(clip.packets, first=len(script))
        expected += [
            (f"I420_{bits}LE", hashlib.md5(luma.tobytes() + chroma).hexdigest())
            for luma in np.fromfile("luma", "<u2").reshape(COUNT, -1)
        ]
    for neighbour in (["meta"], []):
        assert [(f.format, f.md5) for f in decode(*neighbour, CAPS, *script, "eos")] == expected


@pytest.mark.parametrize("threads", [0, 1, 16, 1000])
def test_any_number_of_threads(threads):
    clip = encode()
    assert_shows(decode(CAPS, *steps(clip.packets), "eos", settings=f"max-threads={threads}"), clip)


def test_a_live_source_gets_each_frame_at_once():
    clip = encode()
    assert_shows(decode("live", CAPS, *steps(clip.packets)), clip)
    assert len(decode(CAPS, *steps(clip.packets))) < COUNT


def test_film_grain_is_applied():
    clip = encode(options="-aom-params film-grain-test=1")
    plain = ffmpeg("-export_side_data", "film_grain", "-i", saved(clip), "-f", "framemd5", "-")
    assert clip.md5s[0] not in plain
    assert_shows(decode("meta", CAPS, *steps(clip.packets), "eos"), clip)


@pytest.mark.parametrize("threads", [1, 4])
def test_only_the_highest_spatial_layer_is_shown(threads):
    """Each two frames of a plain clip become the two layers of one temporal unit."""
    clip = encode(options="-lag-in-frames 0")

    def in_layer(layer, packet):
        for kind, unit in units(packet):
            if kind == SEQUENCE_HEADER:
                # Its operating_point_idc, with one temporal and two spatial layers.
                yield unit[:3] + bytes([unit[3] | 3, 1]) + unit[5:]
            elif kind != DELIMITER:
                yield bytes([unit[0] | 4, layer << 3]) + unit[1:]
            elif layer == 0:
                yield unit

    pairs = zip(clip.packets[::2], clip.packets[1::2], strict=True)
    packets = [b"".join([*in_layer(0, low), *in_layer(1, high)]) for low, high in pairs]
    frames = decode(CAPS, *steps(packets), "eos", settings=f"max-threads={threads}")
    assert [f[:2] for f in frames] == [(pts_of(i), md5) for i, md5 in enumerate(clip.md5s[1::2])]


BT2020 = "-vf setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"


@pytest.mark.parametrize(
    ("options", "caps", "colorimetry", "site"),
    [
        ("", "", "bt601", "jpeg"),
        ("-color_range pc", "", "1:4:16:4", "jpeg"),
        (f"{BT2020} -aom-params chroma-sample-position=vertical", "", "bt2100-pq", "mpeg2"),
        ("-aom-params chroma-sample-position=colocated", "", "bt601", "cosited"),
        (BT2020, ",colorimetry=bt709,chroma-site=mpeg2", "bt709", "mpeg2"),
    ],
    ids=["unstated", "full-range", "hdr", "colocated", "caps-win"],
)
def test_colour(options, caps, colorimetry, site):
    frames = decode(CAPS + caps, *steps(encode(options=options).packets), "eos")
    assert {(f.colorimetry, f.site) for f in frames} == {(colorimetry, site)}


@pytest.mark.parametrize("between", [[], [f"{CAPS},width=99,height=67"]], ids=["bare", "new-caps"])
def test_size_and_format_change(between):
    first, second = encode(), encode("yuv444p", "99x67")
    script = [*steps(first.packets), *between, *steps(second.packets, first=COUNT)]
    frames = decode(f"{CAPS},width=98,height=66", *script, "eos")
    assert [f.md5 for f in frames] == first.md5s + second.md5s
    assert [f.size for f in frames] == ["98x66"] * COUNT + ["99x67"] * COUNT


@pytest.mark.parametrize("end", [[], ["eos"]], ids=["midway", "after-eos"])
@pytest.mark.parametrize("start", [0, 4, 6])
def test_a_flush_starts_again_at_the_next_key_frame(start, end):
    """Only the first packet has a sequence header."""
    clip = encode()
    packets = [clip.packets[0], *(without([SEQUENCE_HEADER], p) for p in clip.packets[1:])]
    script = [*steps(packets, range(10)), *end, "flush", *steps(packets, range(start, COUNT))]
    frames = decode(CAPS, *script, "eos", settings="max-threads=4 max-errors=0")
    assert_shows(frames, clip, range(start + -start % KEY_EVERY, COUNT))


def test_caps_need_no_stream_format():
    clip = encode()
    assert_shows(decode("caps=video/x-av1,alignment=tu", *steps(clip.packets), "eos"), clip)


def test_the_sequence_header_may_be_in_codec_data_alone():
    clip = encode()
    header = dict(units(clip.packets[0]))[SEQUENCE_HEADER]
    packets = [without([SEQUENCE_HEADER, DELIMITER], packet) for packet in clip.packets]
    caps = f"{CAPS},codec_data=(buffer)81000c00{header.hex()}"
    assert_shows(decode(caps, *steps(packets, range(4, COUNT)), "eos"), clip, range(4, COUNT))


@pytest.mark.parametrize("record", ["81", "81000c00", "81000c000aff", "81000c000e"])
def test_codec_data_without_a_header_does_no_harm(record):
    clip = encode()
    assert_shows(decode(f"{CAPS},codec_data=(buffer){record}", *steps(clip.packets), "eos"), clip)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_broken_packet_is_passed_over_or_an_error(threads):
    clip = encode(options="-lag-in-frames 0")
    packets = [*clip.packets[:7], clip.packets[7][:-5], *clip.packets[8:]]
    script = [CAPS, *steps(packets), "eos"]
    frames = decode(*script, settings=f"max-threads={threads}")
    assert_shows(frames, clip, [*range(7), *range(8, COUNT)])

    frames, complaints = feed(*script, settings=f"max-threads={threads} max-errors=0")
    assert_shows(frames, clip, range(7))
    assert complaints == ["flow error", "error"]


def test_random_damage_ends_at_the_next_key_frame():
    clip, rng, script = encode(), np.random.default_rng(0), []
    for _ in range(40):
        packets = [bytearray(packet) for packet in clip.packets]
        for packet in packets[:8]:
            # The first bytes are spared, as they hold the size of the frames.
            packet[rng.integers(min(20, len(packet) - 1), len(packet))] = rng.integers(256)
        packets[5] = b""
        script += steps(packets, first=len(script))
    frames = {f.pts: f.md5 for f in decode(CAPS, *script, "eos")}
    whole = [index for index in range(len(script)) if index % COUNT >= 8]
    assert [frames.get(pts_of(index)) for index in whole] == clip.md5s[8:] * 40


@pytest.mark.parametrize(("name", "demuxer"), [("a.mp4", "qtdemux"), ("a.mkv", "matroskademux")])
def test_decodebin_and_the_command_read_files(name, demuxer):
    need_elements(demuxer, "av1parse")
    ffmpeg("-i", saved(encode(size="128x96")), "-c", "copy", name, "-f", "rawvideo", "expected")
    env = {"GST_PLUGIN_FEATURE_RANK": "nvav1dec:0,dav1ddec:0,av1dec:0,vaav1dec:0"}
    decoded = output_of(f"filesrc location={name} ! decodebin", env=env)
    assert decoded == Path("expected").read_bytes()

    command = BUILD / "pipelines/command/cudamotion"
    start = run(command, "watch", name, env=env).stdout.splitlines()[0]
    assert json.loads(start)["decoder"] == "cmav1dec"
    assert f" {COUNT}\n" in run(command, "mask", "--size=64x48", name, env=env).stdout
