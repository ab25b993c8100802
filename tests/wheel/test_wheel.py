"""The wheel, as it is installed: what it holds, and that it needs and disturbs nothing else."""

import ast
import importlib.util
import json
import os
import re
import runpy
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from support import COMMAND, PACKAGES, ROOT, WHEEL, ffmpeg, run, yard

pytestmark = [
    pytest.mark.skipif(not WHEEL, reason="needs the wheel, which `.ci/run wheel` installs"),
    pytest.mark.usefixtures("in_an_empty_folder"),
]

PACKAGE = PACKAGES / "cudamotion"
SYSTEM_PYTHON = "/usr/bin/python3"
WAY_OUT = "The wheel decodes H.264, H.265, VP8, VP9, AV1, MPEG-2, MPEG-4 and MJPEG. Convert"

# Reads the numbers that three frames show, with no other package.
READ = """
import ctypes, cudamotion
def read(name, **options):
    frames = cudamotion.VideoReader(name, **options).frames_at([41, 3, -1])
    data = ctypes.create_string_buffer(3 * 3 * 144 * 192)
    cudamotion._native.core.copy_to_host(frames._tensor, 3, ctypes.addressof(data))
    rows = [data.raw[((3 * i + 1) * 144 + 18) * 192 :] for i in range(3)]
    return [sum((row[24 * bit + 12] > 128) << bit for bit in range(8)) for row in rows]
"""
NUMBERS = "[41, 3, 59]"


def alone(*words, check=True, **variables):
    """Runs with no variable but these, and those by which a container shows its driver."""
    driver = [d for d in os.environ.get("LD_LIBRARY_PATH", "").split(":") if "nvidia" in d]
    variables = {"HOME": Path.cwd(), "LD_LIBRARY_PATH": ":".join(driver), **variables}
    return run("env", "-i", *(f"{k}={v}" for k, v in variables.items()), *words, check=check)


def python(*parts, program=None, **variables):
    script = "\n".join(map(textwrap.dedent, parts))
    program = program or WHEEL / "bin/python"
    result = alone(program, "-c", script, PYTHONPATH=variables.pop("path", ""), **variables)
    assert result.stderr == ""
    return result.stdout.strip()


@pytest.fixture
def clip():
    return ffmpeg.make(f"{ffmpeg.X264} clip.mp4")


@pytest.mark.parametrize(
    "encoding",
    [
        f"{ffmpeg.X264} clip.mp4",
        f"{ffmpeg.X265} clip.ts",
        "-c:v libvpx -b:v 1M clip.webm",
        "-c:v libvpx-vp9 -deadline realtime -b:v 1M clip.webm",
        "-c:v libaom-av1 -usage realtime -cpu-used 8 clip.mkv",
        "-c:v mpeg2video -q:v 3 clip.mpg",
        "-c:v mpeg4 -q:v 3 clip.avi",
        "-c:v mjpeg -q:v 3 clip.mov",
    ],
    ids=lambda encoding: encoding.split()[1],
)
def test_each_codec_is_read_and_scanned(encoding, backend):
    name = ffmpeg.make(encoding).name
    assert python(READ, f"print(read({name!r}, device={backend!r}))") == NUMBERS
    lines = alone(COMMAND, "scan", f"--backend={backend}", name).stdout.splitlines()
    assert json.loads(lines[-1])["decoded"] == 60


def test_reading_takes_no_references_from_none_true_or_false(clip, backend):
    """Before Python 3.12 they have counts, and the interpreter aborts when one reaches 0."""
    if python("import sys; print(sys.version_info >= (3, 12))") == "True":
        pytest.skip("needs the wheel in Python 3.10 or 3.11")
    losses = f"""
        import gc, sys

        def counts_after(rounds):
            for _ in range(rounds):
                assert read("clip.mp4", device="{backend}") == {NUMBERS}
                list(cudamotion.VideoReader("clip.mp4", num_frames=2, device="{backend}"))
                cudamotion.release_decoders()
            gc.collect()
            sys._clear_type_cache()  # its unused places hold None
            return [sys.getrefcount(each) for each in (None, True, False)]

        print(max(before - after for before, after in zip(counts_after(20), counts_after(100))))
    """
    # A fault costs at least one in each round.
    assert int(python(READ, losses)) < 50


def test_a_scan_gives_clips():
    Path("yard").mkdir()
    yard.make(f"{yard.X264} yard/a.mp4")
    alone(COMMAND, "scan", "--clips=found", f"--ignore-zones={yard.IGNORED}", "yard")
    assert len(list(Path("found").glob("**/*.mp4"))) == 1


@pytest.mark.parametrize("encoding", ["prores a.mov", "ffv1 a.mkv", "wmv2 a.wmv", "gif a.gif"])
def test_another_codec_is_refused_with_a_way_out(encoding):
    name = ffmpeg.make(f"-c:v {encoding}").name
    for subcommand in ("watch", "scan", "mask"):
        result = alone(COMMAND, subcommand, name, check=False)
        assert result.returncode == 1
        assert WAY_OUT in result.stdout + result.stderr, subcommand
    reading = f"""
        try:
            read({name!r})
        except cudamotion.VideoError as error:
            print(error)
    """
    assert WAY_OUT in python(READ, reading)


USES = {
    "torch": "assert torch.ones(3).sum() == 3",
    "cv2": "assert cv2.VideoCapture('clip.mp4').read()[0]",
    "av": "assert len(list(av.open('clip.mp4').decode(video=0))) == 60",
    "torchcodec": "assert torchcodec.decoders.VideoDecoder('clip.mp4')[5].shape[0] == 3",
}


def in_both_orders(other, **options):
    ours = "print(read('clip.mp4'))"
    assert python(other, READ, ours, other, **options) == NUMBERS
    assert python(READ, ours, other, ours, **options).splitlines() == [NUMBERS] * 2


@pytest.mark.parametrize("name", USES)
def test_it_works_before_and_after(name, clip):
    if not importlib.util.find_spec(name):
        pytest.skip(f"needs {name}")
    other = f"import {name}\n{USES[name]}"
    # TorchCodec takes FFmpeg from the path of libraries.
    more = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")} if "codec" in name else {}
    in_both_orders(other, program=sys.executable, path=os.environ["PYTHONPATH"], **more)


def test_it_works_before_and_after_the_systems_gstreamer(clip):
    other = """
        import ctypes, gi
        gi.require_version("Gst", "1.0")
        from gi.repository import Gst
        ctypes.CDLL("libgstreamer-1.0.so.0", ctypes.RTLD_GLOBAL)
        Gst.init(None)
        assert not Gst.ElementFactory.find("cudamog2")
        pipeline = Gst.parse_launch("filesrc location=clip.mp4 ! decodebin ! fakesink")
        pipeline.set_state(Gst.State.PLAYING)
        ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
        end = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, ends)
        assert end.type == Gst.MessageType.EOS
        pipeline.set_state(Gst.State.NULL)
    """
    if alone(SYSTEM_PYTHON, "-c", textwrap.dedent(other), check=False).returncode != 0:
        pytest.skip("needs the system's PyGObject and GStreamer")
    in_both_orders(other, program=SYSTEM_PYTHON, path=PACKAGES)


def test_it_works_beside_a_preloaded_malloc(clip):
    mallocs = list(Path("/usr/lib").glob("**/libtcmalloc_minimal.so.4"))
    if not mallocs:
        pytest.skip("needs tcmalloc")
    assert python(READ, "print(read('clip.mp4'))", LD_PRELOAD=mallocs[0]) == NUMBERS


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_it_works_in_a_data_loaders_workers(method, clip):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    Path("train.py").write_text(
        READ
        + textwrap.dedent(f"""
            import torch
            class Clips(torch.utils.data.Dataset):
                def __len__(self):
                    return cudamotion.probe("clip.mp4").num_frames // 30
                def __getitem__(self, index):
                    return read("clip.mp4")
            if __name__ == "__main__":
                assert len(Clips()) == 2
                print(*torch.utils.data.DataLoader(
                    Clips(), batch_size=None, num_workers=2, multiprocessing_context={method!r}
                ))
        """)
    )
    assert alone(sys.executable, "train.py", PYTHONPATH=PACKAGES).stdout == f"{NUMBERS} {NUMBERS}\n"


def test_it_loads_nothing_of_another_gstreamer_and_changes_no_variable(clip):
    """The tests' own variables lead to another GStreamer, and to the checkout's plugin."""
    theirs = {k: v for k, v in os.environ.items() if k.startswith(("GST_", "LD_LIBRARY"))}
    theirs["GST_REGISTRY"] = Path("theirs.bin").resolve()
    report = """
        import os, subprocess
        def state():
            files = {line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")}
            variables = subprocess.check_output("/usr/bin/env")
            return {file for file in files if ".so" in file}, variables
        cudamotion.VideoReader  # imports modules of Python's own, with their libraries
        files, variables = state()
        read("clip.mp4", device="cpu")
        assert state()[1] == variables
        assert not cudamotion._native.core.has_element("x264enc")
        print(sorted(state()[0] - files))
    """
    loaded = ast.literal_eval(python(READ, report, **theirs))
    others = [Path(file).name for file in loaded if not file.startswith(str(PACKAGE))]
    assert len(others) < len(loaded)
    assert [n for n in others if not re.match(r"lib(m|dl|rt|pthread|resolv|gcc_s)[.-]", n)] == []
    assert not Path("theirs.bin").exists()


def test_it_starts_no_opengl_driver(clip):
    """prime-run sets the first variable. Some of nvcodec's decoders ask for a display."""
    Path("vendor.c").write_text(
        '#include <stdio.h>\nint __glx_Main(void) { return !puts("GLX"); }\n'
        'int __egl_Main(void) { return !puts("EGL"); }\n'
    )
    run("cc", "-shared", "-fPIC", "vendor.c", "-o", "libGLX_mock.so.0")
    vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": "libGLX_mock.so.0"}}
    Path("vendor.json").write_text(json.dumps(vendor))
    script = f"""
        print(read('clip.mp4', device='cpu'))
        new = ctypes.CDLL("{PACKAGE}/bundle/lib/libcm-gstgl-1.0.so.0").cmw_gst_gl_display_new
        new.restype = ctypes.c_void_p
        assert new()
    """
    variables = {"__GLX_VENDOR_LIBRARY_NAME": "mock", "__EGL_VENDOR_LIBRARY_DIRS": Path.cwd()}
    assert python(READ, script, LD_LIBRARY_PATH=Path.cwd(), **variables) == NUMBERS


def test_the_programs_that_the_command_starts_get_the_users_variables():
    yard.make(f"{yard.X264} yard.mp4")
    alone(COMMAND, "watch", "--exec=/bin/sh -c '/usr/bin/env >variables'", "yard.mp4", MINE="1")
    names = {line.partition("=")[0] for line in Path("variables").read_text().splitlines()}
    assert names - {"PWD", "SHLVL", "_", "LC_CTYPE"} == {"HOME", "LD_LIBRARY_PATH", "MINE"}


@pytest.mark.parametrize("home", ["/proc/self", ""])
def test_it_needs_no_home_that_it_can_write(home, clip):
    assert python(READ, "print(read('clip.mp4'))", HOME=home) == NUMBERS
    assert "camera-end" in alone(COMMAND, "watch", clip, HOME=home).stdout
    assert os.listdir() == [clip.name]


def test_each_view_of_the_gpus_keeps_a_registry(clip):
    def registries(**variables):
        python(READ, "cudamotion.probe('clip.mp4')", **variables)
        return {file: file.stat().st_mtime_ns for file in Path(".cache").glob("**/*.bin")}

    first = registries()
    assert len(first) == 1
    assert registries() == first
    assert len(registries(CUDA_VISIBLE_DEVICES="")) == 2


def test_every_plugin_loads():
    assert alone(COMMAND, "mask", "--help").stderr == ""
    [registry] = (file.read_bytes() for file in Path(".cache").glob("**/*.bin"))
    plugins = list(PACKAGE.glob("bundle/plugins/*.so"))
    assert len(plugins) > 30
    assert [plugin for plugin in plugins if bytes(plugin) not in registry] == []
    assert b"BLACKLIST" not in registry


def test_it_works_after_a_move_to_an_awkward_folder(clip):
    shutil.copytree(PACKAGE, "my päckages/cudamotion")
    where = "print(read('clip.mp4'), 'päckages' in cudamotion.__file__)"
    assert python(READ, where, path="my päckages") == f"{NUMBERS} True"


def test_importing_it_loads_no_library():
    assert "bundle" not in python("import cudamotion; print(open('/proc/self/maps').read())")


def test_it_has_type_information():
    assert {"py.typed", "_core.pyi"} <= {file.name for file in PACKAGE.iterdir()}


def test_each_part_has_its_licence_and_none_is_gpl():
    [folder] = PACKAGES.glob("cudamotion-*.dist-info/licenses")
    rows = re.findall(
        r"^\| (.+) \| (\d.+) \| (.+) \| (.+) \|$", (folder / "PARTS.md").read_text(), re.M
    )
    licences = {name: licence for name, _, licence, _ in rows}
    assert {"ffmpeg", "gst-libav", "gstreamer", "libglib", "openssl", "pcre2"} <= set(licences)
    assert [name for name, text in licences.items() if re.search(r"\bA?GPL", text)] == ["libstdcxx"]
    assert "GCC-exception" in licences["libstdcxx"]
    for name, _, licence, sources in rows:
        assert (
            sum(f.stat().st_size for f in folder.glob(f"{name}/*")) > 500 or licence == "blessing"
        )
        assert re.search("://|source package", sources), name
        assert not sources.endswith(".conda"), name
    assert (folder / "libjpeg-turbo/README.ijg").exists()
    for name, licence, title in [
        ("public-suffix-list", "MPL-2.0", "Mozilla Public License Version 2.0"),
        ("nvtx", "Apache-2.0 WITH LLVM-exception", "LLVM Exceptions to the Apache 2.0 License"),
        ("icu", "Unicode-3.0", "UNICODE LICENSE V3"),
    ]:
        assert licences[name] == licence
        assert any(title in file.read_text() for file in (folder / name).iterdir())
    libav = (PACKAGE / "bundle/plugins/libgstlibav.so").read_bytes()
    assert b"--disable-everything" in libav
    assert b"--enable-gpl" not in libav


def test_the_notices_name_replaced_files():
    notices = runpy.run_path(str(ROOT / "pipelines/wheel/notices.py"))
    notices["write_notices"](Path(), [], [])
    assert "replaced" not in Path("PARTS.md").read_text()
    notices["write_notices"](Path(), [], [Path("mine/libgstlibav.so")])
    assert "No row describes libgstlibav.so." in Path("PARTS.md").read_text()


def test_it_holds_no_path_of_the_machine_that_built_it():
    for file in filter(Path.is_file, PACKAGE.glob("bundle/*/*")):
        assert not re.search(
            rb"/gst-cuda-motion/(wheel|libav)-|" + bytes(ROOT), file.read_bytes()
        ), file
