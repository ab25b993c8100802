"""The measurements of the chain and of its kernels. Each public method of Bench is a section."""

import shlex
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import cv2
import numpy as np

from programs import Outcome, Runs, checked, has_element, output_of, time_chains, time_kernels
from results import Results
from workload import GPU_CAPS, LEARNING_RATE, SINK, Size, Workload, label

STREAMS = "Streams"
STREAM_COUNTS = (1, 7, 14, 28, 56)
FRAME_SIZES = [(320, 240), (640, 480), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160)]
DEPTHS = (2, 4, 8, 16)
CPU_FRAMES = 60
LIVE_FRAMES, CAMERA_FRAMES, SETTLING_FRAMES = 795, 150, 30
STOCK_FRAMES = 150

# Prints milliseconds. It makes the primary context first, as PyTorch would have.
FIRST_FRAME = """
import ctypes, sys, time
import cudamotion
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
start = time.perf_counter()
with cudamotion.VideoReader(sys.argv[1], device="cuda:0", sequence_length=1) as reader:
    next(iter(reader))
    print(1e3 * (time.perf_counter() - start))
"""


def microseconds(outcome: Outcome) -> list[float]:
    return list(checked(outcome)["us"])


def share_of(chain: Runs, baselines: Sequence[Runs]) -> list[float]:
    """Each run's rate over the best of the baselines' median rates."""
    best = max(statistics.median(runs.fps()) for runs in baselines)
    return [rate / best for rate in chain.fps()]


def added_cpu_ms(chain: Runs, alone: Runs) -> list[float]:
    pairs = zip(chain.cpu_ms_a_frame(), alone.cpu_ms_a_frame(), strict=False)
    return [ours - base for ours, base in pairs]


def gain(runs: Runs, over: Runs) -> list[float]:
    return [statistics.median(runs.fps()) / statistics.median(over.fps())]


def latency_ms(runs: Runs, percentile: float) -> list[float]:
    return runs.each(
        lambda run: float(np.percentile(run["latency_us"][SETTLING_FRAMES:], percentile)) / 1e3
    )


class Bench:
    def __init__(self, work: Workload, results: Results, repeats: int) -> None:
        self.work, self.results, self.repeats = work, results, repeats
        self.fewer_repeats = max(1, repeats - 1)
        self._by_streams: dict[int, Sequence[Runs]] = {}

    @cached_property
    def _cpu_runs(self) -> Runs:
        chain = self.work.chain(self.work.from_memory(), backend="cpu")
        raw = f"--raw={self.work.bgr_file(CPU_FRAMES)}"
        return time_chains([(chain, self.repeats)], raw, warm=False)[0]

    @cached_property
    def _depth_runs(self) -> tuple[Runs, dict[int, Runs]]:
        """Decoding alone, and the chain at each depth, with 14 streams."""
        work, default = self.work, self.work.default_depth
        depths = [default, *(depth for depth in DEPTHS if depth != default)]
        chains = [(work.chain(work.decoded(), depth), self.fewer_repeats) for depth in depths]
        first, alone, *others = time_chains(
            [(chains[0][0], self.repeats), (work.decoding_alone(), self.repeats), *chains[1:]],
            "--streams=14",
        )
        return alone, dict(zip(depths, [first, *others], strict=True))

    def _stream_runs(self, count: int) -> Sequence[Runs]:
        """The chain at the default depth, and decoding alone."""
        work = self.work
        if count == 14:
            return self._depth_runs[1][work.default_depth], self._depth_runs[0]
        if count not in self._by_streams:
            turns = {1: self.repeats, 56: max(1, self.repeats - 2)}.get(count, self.fewer_repeats)
            frames = 300 if count == 56 else 0
            self._by_streams[count] = time_chains(
                [(work.chain(work.decoded(frames)), turns), (work.decoding_alone(frames), turns)],
                f"--streams={count}",
            )
        return self._by_streams[count]

    def _decoding_at_each_count(self) -> list[Runs]:
        return [self._stream_runs(count)[1] for count in STREAM_COUNTS]

    def _opencv_ms_a_frame(self) -> list[float]:
        width, height = self.work.size
        frames = np.fromfile(self.work.bgr_file(CPU_FRAMES), np.uint8).reshape(-1, height, width, 3)
        samples = []
        for _ in range(self.repeats):
            model = cv2.createBackgroundSubtractorMOG2()
            large, mask, finished = None, None, []
            for frame in frames:
                large = cv2.resize(frame, self.work.work_size, large)
                mask = model.apply(large, mask, LEARNING_RATE)
                cv2.resize(mask, (width, height))
                finished.append(time.perf_counter())
            samples.append(1e3 * (finished[-1] - finished[0]) / (len(frames) - 1))
        return samples

    def cpu(self) -> None:
        table, unit = "CPU back end", "ms a frame"
        self.results.notes[table] = (
            f"The first {CPU_FRAMES} frames, as BGR in memory on both sides. The first frame warms "
            "up and is not timed."
        )
        peer = f"OpenCV {cv2.__version__}"
        self.results.add(table, peer, unit, self._opencv_ms_a_frame)
        found = self.results.find(table, peer, unit)
        limit = found.median if found else None
        self.results.add(table, "the chain", unit, lambda: self._cpu_runs.ms_a_frame(), limit)

    def kernels(self) -> None:
        work, table = self.work, "Kernels"
        small, large = label(work.size), label(work.work_size)
        rows: list[tuple[str, str, float | None]] = []
        for form, limit in (("BGR", 10), ("NV12", 6)):
            case = f"scale:{form}:{small}:{form}:{large}:1:0"
            rows.append((f"upscale {small} to {large}, {form}", case, limit))
        case = f"scale:GRAY8:{large}:GRAY8:{small}:1:0"
        rows.append((f"downscale the mask to {small}", case, None))
        for batch, limit in ((1, 65), (8, 20)):
            name = f"MOG2 {large}, {batch} a launch"
            rows += [
                (f"{name}, BGR", f"mog2:BGR:{small}:{work.bgr_file()}:{large}:{batch}", limit),
                (f"{name}, NV12", f"mog2:NV12:{small}:{work.nv12_file}:{large}:{batch}", None),
                (f"{name}, BGR, worst case", f"mog2-worst:BGR:{large}:{batch}", None),
            ]
        timed = time_kernels([case for _, case, _ in rows], self.repeats)
        self.results.notes[table] = (
            "Timed with CUDA events. The worst case is fresh noise on every frame, so that every "
            "pixel uses all its modes."
        )
        for row, case, target in rows:
            self.results.add(table, row, "us a frame", partial(microseconds, timed[case]), target)

    def streams(self) -> None:
        self.results.notes[STREAMS] = (
            f"Masks end in host memory; queue-depth is {self.work.default_depth}, the default. The "
            "chain and decoding alone take turns. 56 streams play the first 300 frames. The best "
            "decoding is the highest rate that decoding alone reaches at any number of streams."
        )
        baselines = self._decoding_at_each_count()
        for count in STREAM_COUNTS:
            chain, alone = self._stream_runs(count)
            add = partial(self.results.add, STREAMS, str(count))
            add("decoding alone, fps", alone.fps)
            add("chain, fps", chain.fps)
            if count == 1:
                add("chain over one decoder", partial(share_of, chain, [alone]), at_least=0.95)
            else:
                add("chain over the best decoding", partial(share_of, chain, baselines), None, 0.95)
            ceiling = 0.25 if count == 14 else None
            add("added CPU ms a frame", partial(added_cpu_ms, chain, alone), ceiling)
            add("GPU MB, decoding alone", alone.gpu_megabytes)
            add("GPU MB, chain", chain.gpu_megabytes, 450 if count == 1 else None)

    def depth(self) -> None:
        alone, by_depth = self._depth_runs
        baselines = self._decoding_at_each_count()
        for depth, chain in sorted(by_depth.items()):
            add = partial(self.results.add, "Queue depth with 14 streams", str(depth))
            add("fps", chain.fps)
            add("over the best decoding", partial(share_of, chain, baselines))
            add("added CPU ms a frame", partial(added_cpu_ms, chain, alone))
            add("MOG2 frames a launch", chain.mog2_frames_per_launch)
            add("GPU MB", chain.gpu_megabytes)

    def ladder(self) -> None:
        work, table = self.work, "Ladder"
        self.results.notes[table] = (
            "One stream of decoded BGR frames in host memory, to masks in host memory, until the "
            "decoder comes in. Gains are over the row above."
        )
        raw = f"--raw={work.bgr_file()}"
        depths = sorted({1, *DEPTHS, work.default_depth})
        chains = [(work.chain(work.from_memory(), depth), self.repeats) for depth in depths]
        steps = [
            ("CPU back end", self._cpu_runs),
            ("GPU, pageable memory, depth 1", time_chains(chains[:1], raw)[0]),
        ]
        for depth, runs in zip(depths, time_chains(chains, raw, "--offered-memory"), strict=True):
            steps.append((f"pinned memory, depth {depth}", runs))
        if work.decoder:
            steps.append(("hardware decoding, 1 stream", self._stream_runs(1)[0]))
            steps.append(("hardware decoding, 14 streams", self._stream_runs(14)[0]))
        for index, (row, runs) in enumerate(steps):
            limit = 0.072 if row == f"pinned memory, depth {work.default_depth}" else None
            self.results.add(table, row, "ms a frame", runs.ms_a_frame, limit)
            if index:
                self.results.add(table, row, "gain", partial(gain, runs, steps[index - 1][1]))

    def sizes(self) -> None:
        work, table = self.work, "Frame size"
        self.results.notes[table] = (
            "The size at which MOG2 works, on NV12. The chain is one stream behind the decoder, "
            "which bounds its time from below, and whose memory is included."
        )
        cases = [f"mog2:NV12:{label(work.size)}:{work.nv12_file}:{label(s)}:1" for s in FRAME_SIZES]
        timed = time_kernels(cases, self.repeats)
        turns = max(1, self.repeats - 2)
        chains = time_chains([(work.chain(work.decoded(), size=s), turns) for s in FRAME_SIZES])
        for size, case, runs in zip(FRAME_SIZES, cases, chains, strict=True):
            add = partial(self.results.add, table, label(size))
            add("MOG2 kernel, us a frame", partial(microseconds, timed[case]))
            add("chain, ms a frame", runs.ms_a_frame)
            add("GPU MB", runs.gpu_megabytes)

    def latency(self) -> None:
        work, table = self.work, "Latency"
        self.results.notes[table] = (
            "From the decoder's output to the mask in host memory, at 30 fps and queue-depth 16, "
            f"without the first {SETTLING_FRAMES} frames. B-frames leave a decoder in bursts, and "
            "its last frames all at once."
        )

        def measure(row: str, source: str) -> None:
            runs = time_chains([(work.chain(source, 16), 1)], "--latency", warm=False)[0]
            self.results.add(table, row, "p50, ms", partial(latency_ms, runs, 50))
            self.results.add(table, row, "p99, ms", partial(latency_ms, runs, 99), 1)
            self.results.add(table, row, "worst, ms", partial(latency_ms, runs, 100))

        measure(f"the clip, {LIVE_FRAMES} frames", work.decoded(LIVE_FRAMES, 33333))
        camera = work.without_b_frames(CAMERA_FRAMES)
        measure(f"no B-frames, {CAMERA_FRAMES} frames", work.decoded(CAMERA_FRAMES, 33333, camera))

    def startup(self) -> None:
        work, table = self.work, "Start-up"
        self.results.notes[table] = (
            "A further clip reuses the process's CUDA context. Its time is that from building the "
            "pipeline to the first frame, plus that of taking the pipeline down."
        )
        chain = work.chain(work.decoded(10))

        def first_mask_ms() -> float:
            started = time.monotonic()
            runs = time_chains([(chain, 1)], warm=False)[0]
            return 1e3 * (runs.each(lambda run: run["first_frame_at"])[0] - started)

        def clip_ms(runs: Runs) -> list[float]:
            return runs.each(lambda run: 1e3 * (run["start_seconds"] + run["stop_seconds"]))

        def add(row: str, measure: Callable[[], list[float]], limit: float | None = None) -> None:
            self.results.add(table, row, "ms", measure, limit)

        def launch_ms() -> float:
            started = time.monotonic()
            output_of("gst-launch-1.0", "-q", *shlex.split(work.chain(work.decoded(1))))
            return 1e3 * (time.monotonic() - started)

        def reader_ms() -> float:
            return float(output_of(sys.executable, "-c", FIRST_FRAME, str(work.clip)))

        turns = self.repeats + 2
        add(
            "gst-launch-1.0, start to exit, one mask",
            lambda: [launch_ms() for _ in range(turns)],
            800,
        )
        add(
            "the reader's first frame, in a CUDA context",
            lambda: [reader_ms() for _ in range(turns)],
            200,
        )
        add("process start to first mask", lambda: [first_mask_ms() for _ in range(self.repeats)])
        ours, alone = time_chains([(chain, turns), (work.decoding_alone(10), turns)])
        add("further clip, decoding alone", partial(clip_ms, alone))
        add("further clip, chain", partial(clip_ms, ours))
        add(
            "further clip, added by the chain",
            lambda: [a - b for a, b in zip(clip_ms(ours), clip_ms(alone), strict=True)],
            30,
        )

    def stock(self) -> None:
        work, table = self.work, "Stock elements"
        if not (has_element("cudascale") and has_element("cudadownload")):
            self.results.left_out.append("stock: cudascale or cudadownload is not installed")
            return
        self.results.notes[table] = f"Seven streams, the first {STOCK_FRAMES} frames."

        def scale(size: Size) -> str:
            return f"cudascale ! {GPU_CAPS},width={size[0]},height={size[1]}"

        decoded, download = work.decoded(STOCK_FRAMES), f"cudadownload ! video/x-raw ! {SINK}"
        rows = {
            "the chain": work.chain(decoded),
            "decoding alone": work.decoding_alone(STOCK_FRAMES),
            "decoding and cudadownload": f"{decoded} ! {GPU_CAPS} ! {download}",
            "cudamog2 with cudascale and cudadownload": (
                f"{decoded} ! {GPU_CAPS} ! {scale(work.work_size)} ! cudamog2 backend=cuda "
                f"learning-rate={LEARNING_RATE} ! {scale(work.size)} ! {download}"
            ),
        }
        turns = max(1, self.repeats - 2)
        timed = time_chains([(chain, turns) for chain in rows.values()], "--streams=7")
        for row, runs in zip(rows, timed, strict=True):
            self.results.add(table, row, "fps", runs.fps)
