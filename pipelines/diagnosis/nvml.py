"""The load of the GPU's decoders and multiprocessors, if NVML is there to ask."""

import ctypes
import statistics
from ctypes import byref, c_uint, c_void_p

from .verdict import GpuLoad


class Sampler:
    def __init__(self) -> None:
        self._devices: list[tuple[c_void_p, list[GpuLoad]]] = []
        try:
            self._nvml = nvml = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            return
        count = c_uint()
        if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(byref(count)):
            return
        for index in range(count.value):
            handle = c_void_p()
            if not nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(handle)):
                self._devices.append((handle, []))

    def sample(self) -> None:
        for handle, samples in self._devices:
            rates, decoder, period = (c_uint * 2)(), c_uint(), c_uint()
            if not (
                self._nvml.nvmlDeviceGetUtilizationRates(handle, rates)
                or self._nvml.nvmlDeviceGetDecoderUtilization(handle, byref(decoder), byref(period))
            ):
                samples.append(GpuLoad(decoder.value / 100, rates[0] / 100))

    def load(self) -> GpuLoad | None:
        """That of the busiest GPU in the later half of the run, as NVML's figures lag."""
        loads = [
            GpuLoad(
                statistics.median(sample.decoder for sample in later),
                statistics.median(sample.sm for sample in later),
            )
            for _, samples in self._devices
            if (later := samples[len(samples) // 2 :])
        ]
        return max(loads, key=lambda load: load.decoder + load.sm, default=None)
