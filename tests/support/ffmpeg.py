"""Clips that FFmpeg makes, whose frames show their own numbers, and what FFmpeg reads in them."""

import functools
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import clips, pack

X264 = "-c:v libx264 -preset veryfast -crf 16 -g 12 -sc_threshold 0 -bf 3 -b_strategy 0"
X265 = "-c:v libx265 -preset ultrafast -x265-params keyint=12:scenecut=0:crf=16:log-level=none"


@functools.cache
def _encoders():
    return shutil.which("ffmpeg") and _run(["-encoders"], b"").decode()


@functools.cache
def _help():
    return shutil.which("ffmpeg") and _run(["-h", "full"], b"").decode()


def need_option(name):
    """For an option that a system's FFmpeg may be too old to have."""
    if f"\n{name}" not in (_help() or ""):
        pytest.skip(f"needs ffmpeg with {name}")


def _run(words, given):
    command = ["ffmpeg", "-v", "error", "-y", *words]
    result = subprocess.run(command, input=given, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def run(options, given=b""):
    words = shlex.split(options)
    wanted = [words[i + 1] for i, word in enumerate(words) if word == "-c:v"]
    for name in ["rawvideo", *wanted]:
        if name != "copy" and f" {name} " not in (_encoders() or ""):
            pytest.skip(f"needs ffmpeg with {name}")
    return _run(words, given)


@functools.cache
def _numbered(count, size):
    return pack([clips.numbered(index, *size) for index in range(count)], "I420")


def make(options, count=60, size=(192, 144), rate=25):
    """The last word of the options is the file."""
    source = f"-f rawvideo -pix_fmt yuv420p -s {size[0]}x{size[1]} -r {rate} -i -"
    before, _, name = options.rpartition(" ")
    run(f"{source} {before} -threads 1 {name}", _numbered(count, size))
    return Path(name)


def shown(path, size=(192, 144)):
    """The frames that FFmpeg shows, as NCHW RGB."""
    data = run(f"-i {path} -map 0:v:0 -fps_mode passthrough -f rawvideo -pix_fmt rgb24 -")
    return np.frombuffer(data, np.uint8).reshape(-1, size[1], size[0], 3).transpose(0, 3, 1, 2)
