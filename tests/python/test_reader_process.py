"""The Python module and its process: DLPack, CUDA streams, signals, forks, exit and installing."""

import ctypes
import gc
import os
import shutil
import signal
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import support
from cudamotion import VideoReader, read_batch
from support import BUILD, NO_GPU, READER_LIBRARY, ROOT, clips, ffmpeg
from support.clips import numbers

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

needs_meson = pytest.mark.skipif(
    not (BUILD / "build.ninja").exists(), reason="needs a build folder that Meson made"
)
SILENT = "appsrc caps=video/x-raw,format=RGB,width=8,height=8"
# Another thread takes it. To the main thread that is like one that comes just before a wait begins.
SIGINT_THAT_WAKES_NOTHING = "threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()"
PRELUDE = """
import ctypes, gc, os, sys, threading, time
import cudamotion
from cudamotion import VideoReader
clip = sys.argv[1]
"""
# The counters of tests/support/standin/standin.h.
STANDIN = """
cuda = ctypes.CDLL("libcuda.so.1")
count = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_int)(ctypes.c_void_p.in_dll(cuda, "standin").value)
CONTEXTS, STREAMS, DEVICE_BYTES, TO_HOST = 0, 2, 4, 9
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return clips.make(tmp_path_factory.mktemp("reader") / "raw.mkv", "matroskamux")


@pytest.fixture(scope="module")
def h264_clip(tmp_path_factory):
    return clips.make(tmp_path_factory.mktemp("reader") / "clip.mp4")


@pytest.fixture
def cuda_torch():
    support.need_gpu()
    support.need_elements("nvh264dec")
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a PyTorch with CUDA")
    return torch


def command(clip, *parts, python=sys.executable):
    return [python, "-c", "\n".join(map(textwrap.dedent, [PRELUDE, *parts])), clip]


def environment(**more):
    return {"PYTHONPATH": str(support.PACKAGES), "G_DEBUG": "fatal-criticals", **more}


def script(clip, *parts, **env):
    result = support.run(*command(clip, *parts), env=environment(**env), timeout=120)
    assert result.stderr == ""
    return result.stdout.strip()


def test_numpy_shares_the_memory_and_it_outlives_the_reader(clip):
    with VideoReader(clip, sequence_length=2, device="cpu") as reader:
        sequences = list(reader)
    first, again = np.from_dlpack(sequences[0]), np.from_dlpack(sequences[0])
    assert np.shares_memory(first, again)
    assert first.flags.c_contiguous
    del reader, sequences, again
    gc.collect()
    list(VideoReader(clip, sequence_length=2, start=1, device="cpu"))
    assert numbers(first) == [0, 1]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_pytorch_shares_the_memory(clip, backend, dtype):
    torch = pytest.importorskip("torch")
    if backend == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a PyTorch with CUDA")
    kind = getattr(torch, dtype)
    sequence = VideoReader(clip, dtype=kind, device=torch.device(backend), end=0.2).read_all()
    frames = torch.from_dlpack(sequence)
    assert (frames.shape, frames.dtype, frames.device.type) == ((5, 3, 144, 192), kind, backend)
    assert frames.is_contiguous()
    assert frames.data_ptr() == torch.from_dlpack(sequence.__dlpack__()).data_ptr()
    on_the_cpu = VideoReader(clip, dtype=dtype, device="cpu", end=0.2).read_all()
    assert np.array_equal(frames.cpu(), on_the_cpu)


def test_dlpack_keywords(clip, backend):
    sequence = next(iter(VideoReader(clip, device=backend)))
    assert sequence.__dlpack_device__() == ((1, 0) if backend == "cpu" else (2, 0))
    assert '"dltensor"' in repr(sequence.__dlpack__(max_version=(0, 8), stream=-1))
    assert '"dltensor_versioned"' in repr(sequence.__dlpack__(max_version=(1, 2), copy=False))
    for refused in [{"dl_device": (2, 7)}, {"dl_device": (13, 0), "copy": False}]:
        with pytest.raises(BufferError):
            sequence.__dlpack__(**refused)
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        copy = np.from_dlpack(sequence, device="cpu", copy=True)
        assert np.array_equal(copy, sequence)
        copy[:] = 0
        assert sequence.numpy().any()


def unpack(capsule):
    """The flags, the address and the kind of device of a DLManagedTensorVersioned."""
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return struct.unpack_from("QQi", ctypes.string_at(pointer, 44), 24)


@pytest.mark.parametrize("kind", ["sequence", "batch"])
def test_a_copy_stays_on_its_device_and_is_flagged(clip, backend, kind):
    options = {"num_frames": 2, "device": backend}
    frames = (
        read_batch([clip], **options)
        if kind == "batch"
        else VideoReader(clip, **options).read_all()
    )
    is_copied, own = 2, frames.__dlpack_device__()[0]
    flags, address, device = unpack(frames.__dlpack__(max_version=(1, 0)))
    assert (flags, device) == (0, own)
    assert unpack(frames.__dlpack__(max_version=(1, 0), copy=False)) == (0, address, own)
    flags, other, device = unpack(frames.__dlpack__(max_version=(1, 0), copy=True))
    assert (flags, device) == (is_copied, own)
    assert other != address
    flags, _, device = unpack(frames.__dlpack__(max_version=(1, 0), dl_device=(1, 0)))
    assert (flags, device) == (0 if backend == "cpu" else is_copied, 1)
    if backend == "cuda":
        with pytest.raises(BufferError):
            frames.__dlpack__(dl_device=(1, 0), copy=False)


def test_a_copy_on_the_standin_has_the_frames(clip):
    body = """
        import struct
        frames = VideoReader(clip, num_frames=2, device="cuda").read_all()
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        expected = frames.numpy().tobytes()
        for asked in [{}, {"copy": True}, {"dl_device": (1, 0)}]:
            capsule = frames.__dlpack__(max_version=(1, 0), **asked)
            head = ctypes.string_at(pointer(capsule, b"dltensor_versioned"), 44)
            flags, address, device = struct.unpack_from("QQi", head, 24)
            print(flags, device, ctypes.string_at(address, len(expected)) == expected)
    """
    # The stand-in remarks on a copy that blocks, and here the caller asks for one.
    result = support.run(*command(clip, body), env=environment(**support.standin_env()))
    remark = "stand-in driver: first misuse: a copy to pageable memory, which would block\n"
    assert result.stderr == remark
    assert result.stdout.splitlines() == ["0 2 True", "2 2 True", "2 1 True"]


def test_a_gpu_whose_module_does_not_load_is_passed_over_unless_it_is_named(clip):
    body = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(VideoReader(clip, num_frames=1).read_all().device)
            print(cudamotion.read_batch([clip], num_frames=1).device)
        print(*{str(each.message).split(".")[0] for each in caught})
        try:
            VideoReader(clip, device="cuda")
        except RuntimeError as error:
            print(str(error).split(".")[0])
    """
    output = script(clip, body, CUDAMOTION_TEST_OLD_GPU="1", **support.standin_env())
    warning = "cudamotion is reading on the CPU"
    assert output.splitlines() == ["cpu", "cpu", warning, "cuda cannot be used"]


def test_a_loaders_memory_is_bounded_and_given_back(clip):
    body = """
        options = dict(num_frames=2, step=1, batch_size=2, size=(256, 256), device="cuda")
        loader = cudamotion.ClipLoader([clip] * 2, prefetch=2, **options)
        peak = max(count(DEVICE_BYTES) for _ in loader)
        next(iter(loader))
        cudamotion.release_decoders()
        for _ in range(500):  # workers may take a moment to let go
            time.sleep(0.01 * bool(count(DEVICE_BYTES)))
        print(len(loader), peak // (2 * 2 * 3 * 256 * 256), count(DEVICE_BYTES))
    """
    batches, at_a_time, left = map(
        int, script(clip, STANDIN, body, **support.standin_env()).split()
    )
    assert (batches, left) == (39, 0)
    assert at_a_time <= 8


def test_nothing_is_left_on_the_gpu_and_nothing_crosses_the_host(h264_clip):
    support.need_elements("avdec_h264")
    body = """
        cuda.cuInit(0)
        before = count(CONTEXTS)
        reader = VideoReader(clip, size=(64, 48), sequence_length=4, device="cuda:1")
        sequences = list(reader)
        assert {s.device for s in sequences} == {"cuda:1"}
        unconsumed = [sequences[0].__dlpack__(), sequences[1].__dlpack__(max_version=(1, 0))]
        left_early = iter(reader)
        next(left_early)
        never_read = VideoReader(clip)
        assert (count(TO_HOST), count(CONTEXTS)) == (0, before)

        del reader, sequences, left_early, never_read
        cudamotion.release_decoders()
        assert count(DEVICE_BYTES) >= 2 * 4 * 3 * 64 * 48
        del unconsumed
        print(count(DEVICE_BYTES), count(STREAMS))
    """
    assert script(h264_clip, STANDIN, body, **support.standin_env()) == "0 0"


def test_a_late_read_on_the_consumers_stream_sees_its_own_frames_on_the_standin(clip):
    body = """
        reader = VideoReader(clip, device="cuda")
        context, stream, host = (ctypes.c_void_p() for _ in range(3))
        size = ctypes.c_size_t(3 * 144 * 192)
        assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        assert not cuda.cuCtxPushCurrent_v2(context)
        assert not cuda.cuStreamCreate(ctypes.byref(stream), 1)
        assert not cuda.cuMemHostAlloc(ctypes.byref(host), ctypes.c_size_t(40 * size.value), 0)
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        for index, sequence in enumerate(reader):
            capsule = sequence.__dlpack__(stream=stream.value)
            data = ctypes.c_void_p.from_address(pointer(capsule, b"dltensor"))
            to = ctypes.c_void_p(host.value + index * size.value)
            assert not cuda.cuMemcpyDtoHAsync_v2(to, data, size, stream)
        assert not cuda.cuStreamSynchronize(stream)
        expected = VideoReader(clip, device="cpu").read_all().numpy().tobytes()
        print(ctypes.string_at(host, len(expected)) == expected)
    """
    assert script(clip, STANDIN, body, **support.standin_env()) == "True"


@pytest.mark.parametrize("how", ["default stream", "own stream", "record_stream"])
def test_memory_is_not_reused_under_queued_kernels(cuda_torch, h264_clip, how):
    torch = cuda_torch
    reader = VideoReader(h264_clip, sequence_length=2, device="cuda")
    expected = torch.from_dlpack(reader.read_all())
    copies = torch.zeros_like(expected)
    torch.cuda.synchronize()
    stream = torch.cuda.current_stream() if how == "default stream" else torch.cuda.Stream()
    for index, sequence in enumerate(reader):
        with torch.cuda.stream(None if how == "record_stream" else stream):
            frames = torch.from_dlpack(sequence)
        if how == "record_stream":
            sequence.record_stream(stream)
        with torch.cuda.stream(stream):
            torch.cuda._sleep(20_000_000)  # cycles; many sequences are decoded meanwhile
            copies[2 * index : 2 * index + 2] = frames
    stream.synchronize()
    assert torch.equal(copies, expected)


def test_frames_are_complete_on_any_stream_at_once(cuda_torch, h264_clip):
    """The reader's writes queue behind a slow default stream, and this stream does not."""
    torch = cuda_torch
    reader = VideoReader(h264_clip, sequence_length=2, device="cuda")
    expected = torch.from_dlpack(reader.read_all())
    copies, stream = torch.zeros_like(expected), torch.cuda.Stream()
    torch.cuda.synchronize()
    for index, sequence in enumerate(reader):
        with torch.cuda.stream(stream):
            copies[2 * index : 2 * index + 2] = torch.from_dlpack(sequence)
        stream.synchronize()
        torch.cuda._sleep(20_000_000)
    assert torch.equal(copies, expected)


def test_pytorch_may_come_after_the_first_frames_and_hold_them_at_exit(cuda_torch, h264_clip):
    body = """
        sequences = iter(VideoReader(clip, sequence_length=5))
        first = next(sequences)
        import torch
        frames = torch.from_dlpack(first)
        print(frames.is_cuda, frames.sum().item() == first.numpy().sum())
    """
    assert script(h264_clip, body) == "True True"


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


@pytest.mark.parametrize("moment", ["waiting", "handing-out"])
@pytest.mark.parametrize("call", ["cudamotion.read_batch(sources, **options)", "list(loader)"])
def test_ctrl_c_ends_a_batch_and_later_ones_work(h264_clip, backend, call, moment):
    body = f"""
        import io, itertools, signal
        from cudamotion._workers import Workers
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        heard, reads, tasks = threading.Event(), itertools.count(), itertools.count()

        def interrupt(*_):
            heard.set()
            raise KeyboardInterrupt

        class Held(io.BytesIO):
            def read(self, count):
                if count and threading.current_thread() is not threading.main_thread():
                    if next(reads) == 0 and "{moment}" == "waiting":
                        {SIGINT_THAT_WAKES_NOTHING}
                    if not heard.wait(20):
                        print("unheard")
                        heard.set()
                return super().read(count)

        def submit(workers, task, submit=Workers.submit):
            submit(workers, task)
            if next(tasks) == 195 and "{moment}" == "handing-out":
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, interrupt)
        Workers.submit = submit
        sources = [Held(open(clip, "rb").read())] * 200
        options = dict(num_frames=2, size=(8, 8), device="{backend}")
        loader = cudamotion.ClipLoader(sources, batch_size=100, **options)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        # To read a source whole takes over 30 calls.
        print(cudamotion.read_batch([clip], **options).indices, next(reads) < 80 * 30)
    """
    assert script(h264_clip, body).splitlines() == ["interrupted", "((0, 39),) True"]


@pytest.mark.parametrize("call", ["cudamotion.read_batch(sources, **options)", "list(loader)"])
def test_ctrl_c_ends_the_opening_of_a_file_without_an_index(call):
    path = ffmpeg.make(f"{ffmpeg.X264} clip.ts", count=250)
    body = f"""
        import io, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reads = []

        class Slow(io.BytesIO):
            def read(self, count):
                if count and threading.current_thread() is not threading.main_thread():
                    reads.append(count)
                    if len(reads) == 1:
                        signal.raise_signal(signal.SIGINT)
                    time.sleep(0.1)
                return super().read(count)

        sources = [Slow(open(clip, "rb").read() + PADDING)]
        options = dict(num_frames=2, size=(8, 8), device="cpu")
        loader = cudamotion.ClipLoader(sources, batch_size=1, **options)
        try:
            {call}
        except KeyboardInterrupt:
            count = len(reads)
            time.sleep(0.5)
            print(count < 30, len(reads) == count)
    """
    # Empty packets of a transport stream, 19 MB of them.
    padding = '(b"\\x47\\x1f\\xff\\x10" + bytes(184)) * 100_000'
    assert script(path, body.replace("PADDING", padding)) == "True True"


def test_the_version_is_that_of_the_command(clip):
    expected = support.run(support.COMMAND, "--version").stdout.split()[1]
    assert script(clip, "print(cudamotion.__version__)") == expected


def test_ctrl_c_that_wakes_nothing_still_ends_the_wait_for_a_sequence(clip):
    body = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sequences = iter(VideoReader("{SILENT}", device="cpu"))
        try:
            {SIGINT_THAT_WAKES_NOTHING}
            next(sequences)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(clip, body) == "interrupted"


def test_ctrl_c_while_an_epoch_is_left_leaves_no_lock_held(h264_clip):
    body = """
        import faulthandler
        options = dict(num_frames=2, size=(8, 8), device="cpu")
        batches = iter(cudamotion.ClipLoader([clip] * 300, batch_size=50, **options))
        next(batches)

        def interrupt(frame, event, function):
            in_threading = frame.f_code.co_filename == threading.__file__
            if event == "c_return" and in_threading and function.__name__ == "__enter__":
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            batches.close()
        except KeyboardInterrupt:
            pass
        sys.setprofile(None)
        faulthandler.dump_traceback_later(30, exit=True)
        print(cudamotion.read_batch([clip], **options).indices)
    """
    assert script(h264_clip, body) == "((0, 39),)"


def test_ctrl_c_while_a_pass_starts_ends_its_thread(clip):
    body = f"""
        started = []

        def start(thread, start=threading.Thread.start):
            start(thread)
            started.append(thread)
            raise KeyboardInterrupt

        reader = VideoReader("{SILENT}", device="cpu")
        threading.Thread.start = start
        try:
            iter(reader)
        except KeyboardInterrupt:
            started[0].join(20)
            print(started[0].is_alive())
    """
    assert script(clip, body) == "False"


def test_other_threads_run_and_ctrl_c_works_while_it_waits(clip):
    body = f"""
        sequences = iter(VideoReader("{SILENT}", device="cpu"))
        threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            next(sequences)
        except KeyboardInterrupt:
            print("interrupted")
    """
    env = {**os.environ, **environment()}
    with subprocess.Popen(command(clip, body), stdout=subprocess.PIPE, env=env, text=True) as child:
        try:
            assert child.stdout.readline() == "waiting\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            child.kill()
    assert child.returncode == 0


def test_closing_ends_a_wait_on_another_thread(clip):
    body = f"""
        reader = VideoReader("{SILENT}", device="cpu")
        sequences = iter(reader)
        threading.Timer(0.2, reader.close).start()
        try:
            next(sequences)
        except ValueError as error:
            print(error)
    """
    assert script(clip, body).endswith("is closed")


def test_a_signal_handler_may_close_the_reader_that_it_interrupts(clip):
    """The handler runs inside the wait. MALLOC_PERTURB_ spoils what is used after it is freed."""
    body = f"""
        import signal
        def close(*_):
            reader.close()
            time.sleep(0.2)
        reader = VideoReader("{SILENT}", device="cpu")
        sequences = iter(reader)
        signal.signal(signal.SIGALRM, close)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            next(sequences)
        except ValueError as error:
            print(error)
    """
    spoiled = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    assert script(clip, body, **spoiled).endswith("is closed")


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
