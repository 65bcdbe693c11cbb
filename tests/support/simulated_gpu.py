"""Imported by a worker's process, it makes the device `DEVICE` the stand-in for CUDA."""

from nextpick_worker.models import devices
from tests.engine.simulated_cuda import SimulatedCuda

DEVICE = "cuda:42"


def _choose(wanted, choose=devices.choose):
    if wanted != DEVICE:
        return choose(wanted)
    SimulatedCuda().__enter__()
    return wanted


devices.choose = _choose
