"""Samples the elements of a running pipeline, and sums the samples up as chains."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from .gst import Element, Pipeline
from .verdict import Chain, Stage

PLUGIN = "cudamotion"
MIN_SAMPLES, MAX_SAMPLES = 3, 256
# Queues fill and models settle in this share of the run, which is left out.
SETTLING = 0.25

Sample = dict[str, float]


class History:
    """The stats of one element, at the times when it had finished more frames."""

    def __init__(self, element: Element) -> None:
        self._element = element
        element.set("measure-gpu-time", "true")
        self._samples: list[Sample] = []

    def sample(self) -> None:
        now = {**self._element.stats(), "time": time.monotonic() * 1e9}
        if now["frames"] > (self._samples[-1]["frames"] if self._samples else 0):
            if len(self._samples) == MAX_SAMPLES:
                del self._samples[1::2]
            self._samples.append(now)

    def stage(self) -> Stage | None:
        """None if the element ran too briefly to tell anything."""
        if len(self._samples) < MIN_SAMPLES:
            return None
        # The stream may have ended well before the last sample was taken, so that one is left out.
        *earlier, end, _ = self._samples
        settled = earlier[0]["time"] + SETTLING * (end["time"] - earlier[0]["time"])
        begin = [sample for sample in earlier if sample["time"] <= settled][-1]
        elapsed = end["time"] - begin["time"]

        def share(total: str) -> float:
            return min(1, (end[total] - begin[total]) / elapsed)

        def work(kind: str) -> float:
            mean = f"{kind}-time-per-frame"
            return max(0, end[mean] * end["frames"] - begin[mean] * begin["frames"]) / elapsed

        return Stage(
            name=self._element.name,
            fps=(end["frames"] - begin["frames"]) / elapsed * 1e9,
            input_wait=share("input-wait"),
            downstream_wait=share("downstream-wait"),
            kernels=work("gpu"),
            staging=work("staging"),
            transfers=work("upload") + work("download"),
            depth=self._element.get("queue-depth"),
            on_gpu=self._element.get_text("active-backend") == "cuda",
        )


class Watcher:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._elements: dict[int, Element] = {}
        self._histories: dict[int, History] = {}
        self.sample()

    def sample(self) -> None:
        """Looks for new elements each time, as bins such as decodebin add them while they run."""
        for pointer in self._pipeline.element_pointers():
            if pointer not in self._elements:
                element = self._elements[pointer] = Element(pointer)
                element.drop_tensors()
                # cudaparalleldec times no waits, and is judged as any other decoder.
                if element.plugin == PLUGIN and "Decoder" not in element.klass:
                    self._histories[pointer] = History(element)
        for history in self._histories.values():
            history.sample()

    def chains(self) -> list[Chain]:
        """To be called before the pipeline stops and forgets its caps and links."""
        links = {
            pointer: [other for other in element.consumers() if other in self._elements]
            for pointer, element in self._elements.items()
        }

        def ways(way: list[int]) -> Iterator[list[int]]:
            onward = [pointer for pointer in dict.fromkeys(links[way[-1]]) if pointer not in way]
            if not onward:
                yield way
            for pointer in onward:
                yield from ways([*way, pointer])

        fed = {pointer for consumers in links.values() for pointer in consumers}
        sources = [pointer for pointer in reversed(links) if pointer not in fed]
        return [self._chain(way) for source in sources for way in ways([source])]

    def _chain(self, way: list[int]) -> Chain:
        elements = [self._elements[pointer] for pointer in way]
        stages: list[Stage] = []
        decoder, promised_fps = None, 0.0
        for element in elements:
            history = self._histories.get(element.pointer)
            if stage := history.stage() if history else None:
                promised_fps = promised_fps if stages else element.input_frame_rate()
                stages.append(stage)
            elif stages and element.factory != "capsfilter":
                followed_by = (*stages[-1].followed_by, element.name)
                stages[-1] = replace(stages[-1], followed_by=followed_by)
            elif not stages and "Decoder" in element.klass:
                decoder = element
        return Chain(
            source=elements[0].name,
            stages=tuple(stages),
            decoder=decoder.name if decoder else "",
            hardware_decoder=decoder is not None and "Hardware" in decoder.klass,
            live=elements[0].is_live_source(),
            synchronized=elements[-1].is_synchronized_sink(),
            promised_fps=promised_fps,
        )
