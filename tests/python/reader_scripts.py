"""Runs scripts that use the Python module, each in a process of its own."""

import sys
import textwrap

import support

PRELUDE = """
import ctypes, gc, os, sys, threading, time
import cudamotion
from cudamotion import VideoReader
clip = sys.argv[1]
"""


def command(clip, *parts, python=sys.executable):
    return [python, "-c", "\n".join(map(textwrap.dedent, [PRELUDE, *parts])), clip]


def environment(**more):
    return {"PYTHONPATH": str(support.PACKAGES), "G_DEBUG": "fatal-criticals", **more}


def script(clip, *parts, **env):
    result = support.run(*command(clip, *parts), env=environment(**env), timeout=120)
    assert result.stderr == "", result.stderr
    return result.stdout.strip()
