"""A copy of a network that runs as fast as its device allows, for a whole pool."""

import copy
import logging
import platform
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from nextpick.embedders.placement import Placeable, is_out_of_memory, moved
from nextpick.embedders.precision import has_bfloat16

log = logging.getLogger(__name__)

LEAST_COSINE = 0.9995
"""To the float32 vectors, on the network's probes. It leaves other inputs some room above 0.999."""
# A smaller model spends its time in Python.
_FEWEST_WEIGHTS = 1_000_000
_PLAIN_ATTENTION = {"bert", "distilbert", "roberta", "xlm-roberta", "dinov2", "vit"}
_ATTENTION = "nextpick_products"


@lru_cache(maxsize=4)
def accelerated(network: Any, device: str) -> Placeable:
    """The network itself, on the CPU, stays as it is. It is used if no faster copy agrees with it."""
    if sum(weights.numel() for weights in network.model.parameters()) >= _FEWEST_WEIGHTS:
        expected = network(network.probes).cpu()
        # float16 has more digits than bfloat16, but may overflow.
        finer = torch.float32 if device == "cpu" else torch.float16
        for dtype in dict.fromkeys([half_precision(device), finer, torch.float32]):
            try:
                fast = _copy(network, device, dtype)
                found = fast(network.probes).cpu().float()
            # It rests on what neither torch nor a model's own code promises.
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                log.warning("The embedder does not run faster in %s: %s", dtype, error)
                continue
            if torch.cosine_similarity(found, expected).min() >= LEAST_COSINE:
                return fast  # type: ignore[no-any-return]
    return network  # type: ignore[no-any-return]


def place_fast(network: Any, device: str) -> Any:
    fast = accelerated(network, device)
    return moved(fast, device) if fast is network else fast


def half_precision(device: str) -> torch.dtype:
    """float32 for a CPU that would only emulate bfloat16."""
    if (device == "cpu" or torch.cuda.is_available()) and has_bfloat16(torch.device(device)):
        return torch.bfloat16
    return torch.float32 if device == "cpu" else torch.float16


def _copy(network: Placeable, device: str, dtype: torch.dtype) -> Any:
    # Only the weights lose bits. Buffers, such as the frequencies of positions, need all of theirs.
    weights: dict[int, Any] = {
        id(own): torch.nn.Parameter(own.detach().to(device, dtype), requires_grad=False)
        for own in network.model.parameters()
    }
    tokenizer = getattr(network, "tokenizer", None)
    fast = copy.copy(network)
    fast.model = copy.deepcopy(network.model, weights | {id(tokenizer): tokenizer}).to(device)
    if device == "cpu" and platform.machine() in ("x86_64", "AMD64"):
        _use_onednn(fast.model, dtype)
    return fast


def _use_onednn(model: Any, dtype: torch.dtype) -> None:
    """torch's usual kernels repack the weights in every call, and are half as fast on AMD's CPUs."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import eager_mask

    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 1024)
            layer.forward = partial(_linear, packed, layer.bias)  # type: ignore[method-assign]
    inner = getattr(model, "transformers_model", model)
    if dtype == torch.bfloat16 and inner is not None and inner.config.model_type in _PLAIN_ATTENTION:
        AttentionInterface.register(_ATTENTION, _attention)
        AttentionMaskInterface.register(_ATTENTION, eager_mask)
        inner.set_attn_implementation(_ATTENTION)


def _linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    scores = (query * scaling) @ key.transpose(-1, -2)
    if mask is not None:
        scores += mask
    # A second buffer of this size would be fresh memory each time, and so cost page faults.
    return (torch.softmax(scores, -1, out=scores) @ value).transpose(1, 2).contiguous(), None
