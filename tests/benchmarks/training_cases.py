"""Times ways to read chosen frames of clips. It takes cases as reader_cases.py does."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from programs import has_element
from reader_cases import Missing, Record, as_tensor, cuda_torch, main, peer, resized

import cudamotion  # isort: skip, as reader_cases puts it on the path

Size = tuple[int, int]
Choose = Callable[[int], list[int]]
# The peers give frames at full size, so they are asked for this many at a time.
PEER_FRAMES = 32
kept = threading.local()


def ours(path: str, choose: Choose, size: Size) -> Any:
    with cudamotion.VideoReader(path, size=size, device="cuda") as reader:
        assert reader.info
        return as_tensor(reader.frames_at(choose(reader.info.num_frames)))


def _in_parts(numbers: list[int], read: Callable[[list[int]], Any], size: Size) -> Any:
    starts = range(0, len(numbers), PEER_FRAMES)
    return cuda_torch().cat([resized(read(numbers[i : i + PEER_FRAMES]), size) for i in starts])


def torchcodec(path: str, choose: Choose, size: Size) -> Any:
    decoder = peer("torchcodec.decoders").VideoDecoder(path, device="cuda", seek_mode="approximate")
    return _in_parts(choose(len(decoder)), lambda part: decoder.get_frames_at(part).data, size)


def pynvvideocodec(path: str, choose: Choose, size: Size) -> Any:
    kept.decoder = None
    return pynvvideocodec_reconfigured(path, choose, size)


def pynvvideocodec_reconfigured(path: str, choose: Choose, size: Size) -> Any:
    codec, torch = peer("PyNvVideoCodec"), cuda_torch()
    if getattr(kept, "decoder", None) is None:
        kept.decoder = codec.SimpleDecoder(path, output_color_type=codec.OutputColorType.RGBP)
    else:
        kept.decoder.reconfigure_decoder(path)
    numbers = choose(len(kept.decoder))

    def read(part: list[int]) -> Any:
        if len(numbers) == len(kept.decoder):
            frames = kept.decoder.get_batch_frames(len(part))
        else:
            frames = kept.decoder.get_batch_frames_by_index(part)
        return torch.stack([torch.from_dlpack(frame) for frame in frames])

    return _in_parts(numbers, read, size)


READERS: dict[str, Callable[[str, Choose, Size], Any]] = {
    reader.__name__: reader
    for reader in (ours, torchcodec, pynvvideocodec, pynvvideocodec_reconfigured)
}


def sample(
    reader: str,
    paths: list[str],
    size: Size,
    threads: int,
    frames: int,
    repeats_within: int,
    every: int = 0,
) -> Record:
    """Reads `frames` of each clip: spread evenly, or with `every` from the middle. One run is to
    warm up. The rates are of clips and of frames."""
    torch, size = cuda_torch(), (size[0], size[1])
    info = cudamotion.probe(paths[0])
    first = (info.num_frames - frames * every) // 2

    def choose(count: int) -> list[int]:
        if every:
            return list(range(first, first + frames * every, every))
        return [int(number + 0.5) for number in np.linspace(0, count - 1, frames)]

    def read_all(pool: ThreadPoolExecutor) -> list[Any]:
        if reader != "batch":
            return list(pool.map(lambda path: READERS[reader](path, choose, size), paths))
        window: Record = {"start": first / info.frame_rate, "every": every} if every else {}
        batch = cudamotion.read_batch(paths, num_frames=frames, size=size, device="cuda", **window)
        assert set(batch.indices) == {tuple(choose(info.num_frames))}
        return list(torch.from_dlpack(batch) if torch else batch.numpy())

    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(repeats_within + 1):
            start = time.perf_counter()
            shapes = [tuple(clip.shape) for clip in read_all(pool)]
            if torch:
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
            assert shapes == [(frames, 3, size[1], size[0])] * len(paths)
    cudamotion.release_decoders()
    rates = [len(paths) / each for each in seconds[1:]]
    return {"clips": rates, "frames": [frames * rate for rate in rates]}


def software(path: str, size: Size | None, repeats_within: int) -> Record:
    """CPU ms to read a whole clip into one array of RGB. The two readers take turns."""
    av = peer("av")
    if not has_element("avdec_h264"):
        raise Missing("avdec_h264")
    width, height = size or (None, None)

    def with_pyav() -> Any:
        with av.open(path) as file:
            frames = file.decode(video=0)
            return np.stack(
                [frame.to_ndarray(width=width, height=height, format="rgb24") for frame in frames]
            )

    def with_ours() -> Any:
        return cudamotion.VideoReader(path, size=size, device="cpu").read_all()

    times: dict[str, list[float]] = {"VideoReader": [], "PyAV": []}
    for turn in range(repeats_within + 1):
        for name, read in (("VideoReader", with_ours), ("PyAV", with_pyav)):
            start = time.process_time()
            read()
            times[name] += [1e3 * (time.process_time() - start)] * (turn > 0)
    return {**times, "ratio": [a / b for a, b in zip(*times.values(), strict=True)]}


if __name__ == "__main__":
    main(sample, software)
