"""The memory of the Python module's tensors: DLPack, CUDA streams, and what stays on the GPU."""

import ctypes
import gc
import struct

import numpy as np
import pytest

import support
from cudamotion import VideoReader, read_batch
from reader_scripts import command, environment, script
from support.clips import numbers

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
# The counters of tests/support/standin/standin.h.
STANDIN = """
cuda = ctypes.CDLL("libcuda.so.1")
count = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_int)(ctypes.c_void_p.in_dll(cuda, "standin").value)
CONTEXTS, STREAMS, DEVICE_BYTES, TO_HOST = 0, 2, 4, 9
"""


@pytest.fixture
def cuda_torch():
    support.need_gpu()
    support.need_elements("nvh264dec")
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a PyTorch with CUDA")
    return torch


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
