"""Chooses the device to compute on. That torch lists a GPU does not mean that it can use it."""

import logging

import torch

from nextpick_server.core.errors import SetupError

log = logging.getLogger(__name__)


def choose(wanted: str) -> str:
    """`auto` falls back to the CPU. A device that was asked for by name has to work."""
    # Otherwise the box head would learn differently from one run to the next.
    torch.backends.cudnn.deterministic = True
    if wanted == "auto":
        found = (
            "cuda:0" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        if cause := fault(found):
            log.warning("The CPU is used, since %s does not work: %s", found, cause)
            return "cpu"
        return found
    if wanted.startswith("cuda") and int(wanted.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise SetupError(
            f"There is no device {wanted}: torch finds {torch.cuda.device_count()} CUDA devices."
        )
    if cause := fault(wanted):
        raise SetupError(f"The device {wanted} does not work: {cause}")
    return wanted


def fault(device: str) -> str | None:
    """Why a small matrix product fails on the device, if it does."""
    if device == "cpu":
        return None
    try:
        ones = torch.ones(8, 8, device=device)
        total = (ones @ ones).sum().item()
    # A build without CUDA raises AssertionError, and a card that is too old RuntimeError.
    except Exception as error:
        return str(error).strip().partition("\n")[0][:300] or type(error).__name__
    return None if total == 8**3 else "it multiplies wrongly."


def for_selection(device: str) -> str:
    """Apple's MPS lacks float64, which the engine needs. It only embeds."""
    return "cpu" if device == "mps" else device
