"""The Python module and its process: missing decoders, exit, forks and installing."""

import os
import shutil
import struct
import sys
import textwrap
from pathlib import Path

import pytest

import support
from reader_scripts import command, environment, script
from support import BUILD, NO_GPU, READER_LIBRARY, ROOT, clips

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

needs_meson = pytest.mark.skipif(
    not (BUILD / "build.ninja").exists(), reason="needs a build folder that Meson made"
)


def test_a_profile_that_nvdec_lacks_asks_for_a_software_decoder_if_there_is_none(backend):
    encoding = f"videoconvert ! video/x-raw,format=Y444 ! {clips.H264} ! mp4mux"
    body = f"""
        try:
            VideoReader(clip, device="{backend}").read_all()
        except cudamotion.VideoError as error:
            print(error)
    """
    hidden = {"GST_PLUGIN_FEATURE_RANK": "avdec_h264:0,openh264dec:0"}
    output = script(clips.make("clip", encoding, count=9), body, **hidden)
    assert output.startswith("Cannot read clip: No software decoder for video/x-h264 is installed.")


def test_av1_asks_for_a_plugin_that_decodes_it():
    """The libav plugin has no AV1 decoder."""
    support.not_in_the_wheel("way to add plugins")
    support.need_elements("ivfparse", "av1parse")
    header = struct.pack("<4sHH4sHHIIII", b"DKIF", 0, 32, b"AV01", 16, 16, 25, 1, 1, 0)
    grey = bytes.fromhex("12000a0a000000019ff9f5f30080320b1000c0000002800000009c")
    Path("clip").write_bytes(header + struct.pack("<IQ", len(grey), 0) + grey)
    body = """
        try:
            VideoReader(clip, device="cpu").read_all()
        except cudamotion.VideoError as error:
            print(error)
    """
    output = script(
        "clip", body, GST_PLUGIN_FEATURE_RANK="cmav1dec:0,dav1ddec:0,av1dec:0,svtav1dec:0"
    )
    assert output.endswith("Install GStreamer's dav1d or aom plugin.")


def test_exit_with_readers_at_work_and_tensors_held(clip, backend):
    body = f"""
        import numpy as np
        def read():
            try:
                for _ in VideoReader("videotestsrc", device="{backend}"):
                    pass
            except ValueError:
                pass
        threading.Thread(target=read, daemon=True).start()
        sequences = iter(VideoReader(clip, device="{backend}"))
        held = next(sequences)
        capsule = held.__dlpack__()
        cycle = [np.from_dlpack(VideoReader(clip, device="cpu").read_all())]
        cycle.append(cycle)
        unread = VideoReader(clip, device="{backend}")
        print(held.shape)
    """
    assert script(clip, body) == "(1, 3, 144, 192)"


def test_exit_in_the_middle_of_an_epoch(h264_clip, backend):
    body = f"""
        import io
        sources = [clip, io.BytesIO(open(clip, "rb").read())] * 20
        loader = cudamotion.ClipLoader(sources, num_frames=8, prefetch=30, device="{backend}")
        batches = iter(loader)
        print(next(batches).shape)
    """
    assert script(h264_clip, body) == "(1, 8, 3, 144, 192)"


def test_a_fork_works_before_the_first_use_and_is_refused_after_it(clip):
    body = """
        def in_a_child(function):
            if os.fork() == 0:
                try:
                    print(function())
                except RuntimeError as error:
                    print("spawn" in str(error))
                sys.exit()
            assert os.wait()[1] == 0

        def read():
            return len(VideoReader(clip, device="cpu").read_all())

        in_a_child(read)
        sequences = iter(VideoReader(clip, device="cpu"))
        held = next(sequences)
        in_a_child(read)
        in_a_child(lambda: next(sequences))
        print(len(list(sequences)))
    """
    output = script(clip, body, PYTHONWARNINGS="ignore::DeprecationWarning")
    assert output.split() == ["40", "True", "True", "39"]


def test_probing_and_making_a_loader_leave_the_process_fit_to_fork(h264_clip, backend):
    for muxer in ("matroskamux", "mpegtsmux"):
        clips.make(muxer, f"{clips.H264} ! {muxer}", count=14)
    body = f"""
        paths, options = [clip, "matroskamux", "mpegtsmux"], dict(device="{backend}", size=(8, 8))
        print(*(cudamotion.probe(path).num_frames for path in paths))
        loader = cudamotion.ClipLoader(paths, num_frames=2, **options)
        print(len(os.listdir("/proc/self/task")), flush=True)
        if os.fork() == 0:
            print(*(len(VideoReader(path, **options).read_all()) for path in paths))
            print(len(VideoReader("videotestsrc num-buffers=3 ! queue", **options).read_all()))
            print(len(VideoReader(clip, parallel=True, **options).read_all()), len(list(loader)))
            sys.exit()
        print(os.wait()[1])
    """
    assert script(h264_clip, body).splitlines() == ["40 14 14", "1", "40 14 14", "3", "40 3", "0"]


def test_a_dataset_may_probe_before_its_workers_are_forked(h264_clip):
    pytest.importorskip("torch")
    body = """
        import torch

        class Frames(torch.utils.data.Dataset):
            def __init__(self):
                self.count = cudamotion.probe(clip).num_frames

            def __len__(self):
                return self.count // 10

            def __getitem__(self, index):
                return torch.from_dlpack(VideoReader(clip, device="cpu").frames_at([10 * index]))

        loader = torch.utils.data.DataLoader(
            Frames(), num_workers=1, multiprocessing_context="fork"
        )
        got = torch.cat([batch[0] for batch in loader])
        expected = VideoReader(clip, every=10, device="cpu").read_all()
        print(torch.equal(got, torch.from_dlpack(expected)))
    """
    assert script(h264_clip, body, PYTHONWARNINGS="ignore::DeprecationWarning") == "True"


def test_dataloader_workers_that_are_spawned(clip):
    pytest.importorskip("torch")
    Path("train.py").write_text(
        textwrap.dedent(f"""
            import cudamotion, torch

            class Clips(torch.utils.data.Dataset):
                def __len__(self):
                    return 2

                def __getitem__(self, index):
                    reader = cudamotion.VideoReader("{clip}", start=index, end=index + 0.2)
                    return torch.from_dlpack(reader.read_all())

            if __name__ == "__main__":
                first = Clips()[0]
                loader = torch.utils.data.DataLoader(
                    Clips(), batch_size=2, num_workers=1, multiprocessing_context="spawn"
                )
                (batch,) = loader
                print(tuple(batch.shape), torch.equal(batch[0], first))
        """)
    )
    result = support.run(sys.executable, "train.py", env=environment(**NO_GPU))
    assert result.stdout == "(2, 5, 3, 144, 192) True\n"


def elsewhere(**more):
    """The variables of a shell that knows nothing of this build."""
    return {"GST_PLUGIN_PATH": "", "GST_REGISTRY": os.path.abspath("registry"), **NO_GPU, **more}


READ = "print(VideoReader(clip).read_all())"
WAS_READ = "<cudamotion.Sequence (40, 3, 144, 192) uint8 on cpu>"


def test_a_copied_build_folder_is_enough(clip):
    support.not_in_the_wheel("build folder")
    for file in (READER_LIBRARY, BUILD / "gst/libgstcudamotion.so"):
        target = "copy" / file.relative_to(BUILD)
        target.parent.mkdir(parents=True)
        shutil.copy(file, target)
    env = environment(**elsewhere(CUDAMOTION_BUILD="copy"))
    assert support.run(*command(clip, READ), env=env).stdout.strip() == WAS_READ
    env["CUDAMOTION_BUILD"] = "nowhere"
    assert "CUDAMOTION_BUILD" in support.run(*command(clip, READ), env=env, check=False).stderr


@needs_meson
def test_installed_it_needs_only_its_folder_on_the_path(clip, tmp_path):
    support.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    (package,) = tmp_path.glob("root/**/cudamotion/python/cudamotion")
    top = ROOT / "pipelines/python/cudamotion"
    sources = {file.relative_to(top) for file in top.rglob("*") if "__pycache__" not in file.parts}
    installed = {file.relative_to(package) for file in package.rglob("*")}
    assert installed == sources | {Path(READER_LIBRARY.name)}
    support.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    bare = [
        "env",
        "-i",
        f"PYTHONPATH={package.parent}",
        f"HOME={tmp_path}",
        "CUDA_VISIBLE_DEVICES=",
    ]
    assert (
        support.run(*bare, *command(clip, READ, python="venv/bin/python")).stdout.strip()
        == WAS_READ
    )


@needs_meson
def test_with_plugin_brings_the_module_and_leaves_a_virtual_environment_in_place(clip):
    support.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    env = {"PATH": f"{Path.cwd()}/venv/bin:{os.environ['PATH']}", "PYTHONPATH": "", **NO_GPU}
    words = command(clip, READ, "print(sys.prefix)", python="python3")
    result = support.run(ROOT / "pipelines/with-plugin", *words, env=env)
    assert result.stdout.splitlines() == [WAS_READ, str(Path.cwd() / "venv")]


@needs_meson
def test_with_plugin_brings_numpy_to_the_systems_python(clip):
    if not Path("/usr/bin/python3").exists():
        pytest.skip("needs /usr/bin/python3")
    Path("bin").mkdir()
    Path("bin/python3").symlink_to("/usr/bin/python3")
    words = command(clip, "print(VideoReader(clip).read_all().numpy().shape)", python="python3")
    env = {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}"}
    result = support.run(ROOT / "pipelines/with-plugin", *words, env=env)
    assert result.stdout == "(40, 3, 144, 192)\n"


def test_the_version_is_that_of_the_command(clip):
    expected = support.run(support.COMMAND, "--version").stdout.split()[1]
    assert script(clip, "print(cudamotion.__version__)") == expected
