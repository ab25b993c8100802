"""From measurements to a verdict. Nothing here touches a pipeline."""

from __future__ import annotations

from dataclasses import dataclass

# Shares of the time above which a wait or a load decides the matter.
BLOCKED = 0.8
STARVED = 0.2
DECODERS_FULL = 0.85
# A smaller share explains nothing. If all are smaller, the time goes into launching kernels.
NEGLIGIBLE = 0.05
# The share of its frame rate at which a paced stream counts as keeping up.
KEEPING_UP = 0.9


@dataclass(frozen=True)
class GpuLoad:
    decoder: float
    sm: float


@dataclass(frozen=True)
class Stage:
    """One of the plugin's elements. Waits and work are shares of the wall time."""

    name: str
    fps: float
    input_wait: float = 0
    downstream_wait: float = 0
    kernels: float = 0
    staging: float = 0
    transfers: float = 0
    depth: int = 1
    on_gpu: bool = True
    followed_by: tuple[str, ...] = ()  # other plugins' elements, up to the next stage or the end


@dataclass(frozen=True)
class Chain:
    """One way from a source to a sink."""

    source: str
    stages: tuple[Stage, ...]
    decoder: str = ""
    hardware_decoder: bool = False
    live: bool = False
    synchronized: bool = False
    promised_fps: float = 0


@dataclass(frozen=True)
class Verdict:
    limit: str
    reason: str
    advice: str


def _keeps_up(chain: Chain) -> bool:
    first, last = chain.stages[0], chain.stages[-1]
    if chain.promised_fps:
        return (chain.live or chain.synchronized) and first.fps >= KEEPING_UP * chain.promised_fps
    return (chain.live and first.input_wait > STARVED) or (
        chain.synchronized and last.downstream_wait > BLOCKED
    )


def _paced(chain: Chain) -> Verdict:
    if chain.live:
        reason = "The pipeline keeps up with its live source."
        return Verdict("nothing", reason, "There is no need to change anything.")
    reason = "The sink plays frames at the stream's own rate, and they arrive in time."
    return Verdict("nothing", reason, "Set sync=false on the sink to run as fast as possible.")


def _decoders_full(load: GpuLoad) -> Verdict:
    return Verdict(
        "the decoder",
        f"The GPU's decoder engines are {load.decoder:.0%} busy.",
        "Lower the streams' size, frame rate or bit rate, or move some streams to another GPU.",
    )


def _upstream(chain: Chain) -> Verdict:
    first = chain.stages[0]
    reason = f"{first.name} has no frame to work on for {first.input_wait:.0%} of the time."
    if chain.live:
        advice = f"{chain.source} delivers less than its caps promise. Check the camera, the "
        return Verdict("the source", reason, advice + "network and any decoder behind it.")
    if chain.hardware_decoder:
        advice = (
            "One stream keeps one decoder engine busy, so NVML shows only its share of all engines "
            "(14% with seven). Decode several streams or files side by side."
        )
        return Verdict("the decoder", reason, advice)
    if chain.decoder:
        advice = f"{chain.decoder} decodes on the CPU. Use a hardware decoder such as nvh264dec."
        return Verdict("the decoder", reason, advice)
    advice = f"Speed up {chain.source} and what follows it, or run several sources side by side."
    return Verdict("the source", reason, advice)


def _sink(last: Stage) -> Verdict:
    return Verdict(
        "the sink",
        f"{last.name} waits {last.downstream_wait:.0%} of the time for "
        f"{' ! '.join(last.followed_by) or 'downstream'} to take its frames.",
        "Do less for each frame there, give its steps their own threads with queue elements, or "
        "drop frames with queue leaky=downstream.",
    )


def _between(stage: Stage) -> Verdict:
    return Verdict(
        "another element",
        f"{stage.name} waits for {' ! '.join(stage.followed_by)}, and so does what follows.",
        "Remove or speed up what stands there, or move it to where the frames are smallest.",
    )


def _depth_advice(chain: Chain) -> str:
    shallow = [stage.name for stage in chain.stages if stage.depth == 1]
    return f" Raise queue-depth on {', '.join(shallow)}, so that work overlaps." if shallow else ""


def _kernels(chain: Chain) -> Verdict:
    busiest = max(chain.stages, key=lambda stage: stage.kernels)
    advice = "Work at a smaller frame size, or on fewer frames."
    if not busiest.on_gpu:
        advice += " This is the CPU back end; backend=cuda on a GPU is much faster."
    elif sum(stage.kernels for stage in chain.stages) < STARVED:
        advice = "They are short, so the time goes into launching them or waiting for a shared GPU."
        advice += " A larger queue-depth puts more frames in each launch."
    reason = f"Those of {busiest.name} take the most, {busiest.kernels:.0%} of the time."
    return Verdict("the kernels", reason, advice + _depth_advice(chain))


def _copies(chain: Chain, share: float) -> Verdict:
    advice = (
        "Keep frames in CUDA memory between elements, and scale down before they leave the GPU."
    )
    if sum(stage.staging for stage in chain.stages) > share / 4:
        advice = (
            "Input arrives in pageable memory and is copied twice. Fill the buffers that the "
            "element offers in the allocation query, or decode on the GPU."
        )
    reason = f"Copies to and from the GPU add up to {share:.0%} of the time."
    return Verdict("host copies", reason, advice + _depth_advice(chain))


def judge(chain: Chain, load: GpuLoad | None = None) -> Verdict:
    """An element that waits for a later one of the plugin is never the limit itself, so the only
    waits that count are the first one's for input and the last one's for downstream."""
    if not chain.stages:
        if chain.hardware_decoder and load and load.decoder >= DECODERS_FULL:
            return _decoders_full(load)
        return Verdict(
            "unknown",
            "Only cudamotion elements time their waits, and none ran here for long enough.",
            "Put a cudaupscale, cudadownscale or cudamog2 in the pipeline, or let it run longer.",
        )
    first, last = chain.stages[0], chain.stages[-1]
    if _keeps_up(chain):
        return _paced(chain)
    if last.downstream_wait > BLOCKED:
        return _sink(last)
    if chain.hardware_decoder and load and load.decoder >= DECODERS_FULL:
        return _decoders_full(load)
    # A queue runs dry only if frames come slower than it could take them. Staging, though, runs on
    # the source's thread, and may be why they do.
    if first.depth > 1 and first.input_wait > max(STARVED, first.staging):
        return _upstream(chain)

    copies = sum(stage.staging + stage.transfers for stage in chain.stages)
    suspects = [
        (max(sum(stage.kernels for stage in chain.stages), NEGLIGIBLE), _kernels(chain)),
        (copies, _copies(chain, copies)),
        (first.input_wait, _upstream(chain)),
        (last.downstream_wait, _sink(last)),
    ]
    for earlier, later in zip(chain.stages, chain.stages[1:], strict=False):
        if earlier.followed_by:
            # The time in which both wait at once is spent between them.
            suspects.append((earlier.downstream_wait + later.input_wait - 1, _between(earlier)))
    return max(suspects, key=lambda suspect: suspect[0])[1]
