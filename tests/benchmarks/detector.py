"""The detector section: many cameras through cudamotiondetect, its kernels, and cudaforeground."""

from functools import partial

from programs import Runs, time_chains, time_kernels
from results import Results
from sections import added_cpu_ms, microseconds, share_of
from workload import SINK, Workload, label

FULL_HD = (1920, 1080)
FULL_HD_FRAMES = 300
ANALYSIS = (640, 360)


def _megabytes_a_camera(detecting: Runs, alone: Runs, cameras: int) -> list[float]:
    pairs = zip(detecting.gpu_megabytes(), alone.gpu_megabytes(), strict=False)
    return [(ours - base) / cameras for ours, base in pairs]


def _measure_cameras(work: Workload, results: Results, repeats: int) -> None:
    table = "Cameras"
    results.notes[table] = (
        "cudamotiondetect with its defaults. It takes turns with decoding alone. The large clip is "
        f"the first {FULL_HD_FRAMES} frames, enlarged and encoded again."
    )
    for cameras, size, clip in (
        (14, work.size, work.clip),
        (28, FULL_HD, work.enlarged(FULL_HD, FULL_HD_FRAMES)),
    ):
        decoding = work.decoding_alone(clip=clip)
        chain = decoding.replace(SINK, f"cudamotiondetect backend=cuda ! {SINK}")
        detecting, alone = time_chains(
            [(chain, repeats), (decoding, repeats)], f"--streams={cameras}"
        )
        add = partial(results.add, table, f"{cameras} of {label(size)}")
        add("decoding alone, fps", alone.fps)
        add("detecting, fps", detecting.fps)
        add("over decoding alone", partial(share_of, detecting, [alone]), at_least=0.95)
        add("added CPU ms a frame", partial(added_cpu_ms, detecting, alone))
        add("added GPU MB a camera", partial(_megabytes_a_camera, detecting, alone, cameras), 34)


def _measure_kernels(work: Workload, results: Results, repeats: int) -> None:
    table, clip = "Detector kernels", f"NV12:{label(work.size)}:{work.nv12_file}"
    large, full_hd, small = label(work.work_size), label(FULL_HD), label(ANALYSIS)
    cases = {
        f"the clip at {full_hd}": f"detect:{clip}:{full_hd}:1",
        f"the clip at {full_hd}, 4 frames a call": f"detect:{clip}:{full_hd}:4",
        f"the clip at {full_hd}, draw=true": f"detect-draw:{clip}:{full_hd}:1",
        f"the clip at {full_hd}, model=mog2": f"detect-mog2:{clip}:{full_hd}:1",
        **{
            f"{pattern}, {small}, model=mog2": f"detect-worst:{pattern}:{small}:1"
            for pattern in ("noise", "checkerboard", "spiral")
        },
        f"cudamog2 with cleanup=true, {large}": f"mog2-cleanup:{clip}:{large}:1",
    }
    results.notes[table] = "One camera alone. Its kernels leave most of the GPU free for others."
    timed = time_kernels(list(cases.values()), repeats)
    for row, case in cases.items():
        results.add(table, row, "us a frame", partial(microseconds, timed[case]))


def _measure_one_stream(work: Workload, results: Results, repeats: int) -> None:
    table, source = f"One stream of {label(ANALYSIS)}", work.from_memory("NV12", ANALYSIS)
    results.notes[table] = "NV12 frames from pinned host memory. Masks go back to host memory."
    elements = {
        "cudaforeground": "cudaforeground backend=cuda ! video/x-raw,format=GRAY8",
        "the detector on the CPU": "cudamotiondetect backend=cpu",
        "with model=mog2": "cudamotiondetect backend=cpu model=mog2",
        "with a zone of 3%": "cudamotiondetect backend=cpu zones=path:0.4,0.3/0.6,0.45",
    }
    chains = [(f"{source} ! {element} ! {SINK}", repeats) for element in elements.values()]
    timed = time_chains(chains, f"--raw={work.resized_nv12_file(ANALYSIS)}", "--offered-memory")
    for row, runs in zip(elements, timed, strict=True):
        results.add(table, row, "fps", runs.fps, at_least=5000 if row == "cudaforeground" else None)
        results.add(table, row, "CPU ms a frame", runs.cpu_ms_a_frame)


def measure(work: Workload, results: Results, repeats: int) -> None:
    _measure_kernels(work, results, repeats)
    _measure_one_stream(work, results, repeats)
    _measure_cameras(work, results, repeats)
