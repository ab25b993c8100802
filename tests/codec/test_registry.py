"""A registry that was written while no GPU was visible."""

import re
import sys
from pathlib import Path

import pytest

from support import BUILD, NO_GPU, ROOT, launch, need_elements, need_gpu, run, standin_env

MEND = BUILD / "tests/codec/mend-registry"
ONE_MASK = "videotestsrc num-buffers=1 ! cudamog2 backend=cuda ! fakesink"


def exists(element, env):
    return run("gst-inspect-1.0", "--exists", element, env=env, check=False).returncode == 0


@pytest.fixture
def faked(tmp_path):
    """Variables for a GStreamer of a few plugins and a fake nvcodec, which finds so many GPUs."""
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    for name in ("coreelements", "videotestsrc"):
        file = Path(re.search(r"Filename +(.*)", run("gst-inspect-1.0", name).stdout)[1])
        (plugins / file.name).symlink_to(file)
    (plugins / "libgstnvcodec.so").symlink_to(BUILD / "tests/codec/libgstnvcodec.so")
    env = {"GST_PLUGIN_SYSTEM_PATH": str(plugins), "GST_REGISTRY": str(tmp_path / "registry")}
    return lambda gpus, **more: {**env, "FAKE_GPUS": str(gpus), **more}


@pytest.mark.parametrize(
    ("before", "after", "decoder"), [(0, 1, "nvh264dec"), (1, 2, "nvh264device1dec")]
)
def test_this_process_and_later_ones_get_the_decoder(faked, before, after, decoder):
    assert not exists(decoder, faked(before))
    assert not exists(decoder, faked(after))
    assert run(MEND, after, decoder, env=faked(after)).stdout == "256"
    assert exists(decoder, faked(after))


@pytest.mark.parametrize(("wish", "rank"), [("NONE", 0), ("300", 300), ("max", 2**31 - 1)])
def test_the_users_rank_holds_for_that_process_alone(faked, wish, rank):
    assert not exists("nvh264dec", faked(0))
    env = faked(1, GST_PLUGIN_FEATURE_RANK=f"queue:1, nvh264dec:{wish}")
    assert run(MEND, 1, "nvh264dec", env=env).stdout == str(rank)
    assert run(MEND, 1, "nvh264dec", env=faked(1)).stdout == "256"


def test_a_registry_that_is_right_stays(faked, tmp_path):
    assert not exists("nvh264dec", faked(0))
    assert run(MEND, 1, "nvh264dec", env=faked(0), check=False).returncode == 1
    assert (tmp_path / "registry").exists()


def test_an_element_on_a_gpu_mends_it(faked):
    assert not exists("nvh264dec", faked(0))
    launch(ONE_MASK, env=faked(1, **standin_env()))
    assert exists("nvh264dec", faked(1))


def test_the_command_mends_it(faked):
    assert not exists("nvh264dec", faked(0))
    words = ["diagnose", "videotestsrc", "num-buffers=1", "!", "nvh264dec"]
    result = run(BUILD / "pipelines/command/cudamotion", *words, env=faked(1), check=False)
    assert "could not link" in result.stderr
    assert exists("nvh264dec", faked(1))


def test_the_default_registry_is_mended_too(faked, tmp_path, monkeypatch):
    monkeypatch.delenv("GST_REGISTRY", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def env(gpus):
        return {name: value for name, value in faked(gpus).items() if name != "GST_REGISTRY"}

    assert not exists("nvh264dec", env(0))
    run(MEND, 1, "nvh264dec", env=env(1))
    assert exists("nvh264dec", env(1))


def test_with_plugin_has_a_registry_for_each_view_of_the_gpus(faked, tmp_path):
    script = 'source "$0"; use_registry "$1"; gst-inspect-1.0 --exists nvh264dec'

    def finds(gpus, **view):
        env = faked(gpus, GST_REGISTRY="", **view)
        command = ["bash", "-c", script, ROOT / "pipelines/setup.sh", tmp_path]
        return run(*command, env=env, check=False).returncode == 0

    assert not finds(0, **NO_GPU)
    assert finds(1, CUDA_VISIBLE_DEVICES="0")
    assert not finds(0, **NO_GPU)


def test_the_reader_gets_nvdec_from_a_stale_registry(tmp_path):
    need_gpu()
    need_elements("nvh264dec", "x264enc")
    clip = tmp_path / "clip.mp4"
    launch(
        "videotestsrc num-buffers=3 ! video/x-raw,format=I420 ! x264enc ! mp4mux ! "
        f"filesink location={clip}"
    )
    env = {"GST_REGISTRY": str(tmp_path / "registry")}
    assert not exists("nvh264dec", {**env, **NO_GPU})
    code = (
        "import sys, cudamotion; r = cudamotion.VideoReader(sys.argv[1]); r.read_all(); "
        "print(r.decoder)"
    )
    assert run(sys.executable, "-c", code, clip, env=env).stdout == "nvh264dec\n"
    assert exists("nvh264dec", env)
