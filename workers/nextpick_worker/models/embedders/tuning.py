"""Fine-tunes a text encoder so that texts of one class lie together, and stores what that changed."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from nextpick.embedders.placement import TURN, is_out_of_memory
from nextpick.embedders.speed import half_precision
from nextpick.embedders.text_network import TextNetwork
from nextpick_engine.pool import Rows

EPOCHS, MOST_STEPS, BATCH = 5, 400, 16
LEARNING_RATE, TEMPERATURE = 1e-4, 0.1
_REFERENCE_WIDTH = 384
"""A wider encoder takes a smaller learning rate."""
_BATCHES_SORTED = 4


def tunable_weights(network: TextNetwork) -> dict[str, torch.nn.Parameter]:
    """Tables of words stay as they are. They are half of a small encoder, and few of their rows are seen."""
    tables = {id(one.weight) for one in network.model.modules() if isinstance(one, torch.nn.Embedding)}
    return {name: one for name, one in network.model.named_parameters() if id(one) not in tables}


def tune(
    base: TextNetwork, texts: Sequence[str], classes: Rows, device: str, seed: int, tick: Callable[[], None]
) -> bytes:
    """The tuned weights, as a safetensors file. Short of memory on the device, it uses the CPU."""
    try:
        return _tune(base, texts, classes, device, seed, tick)
    except RuntimeError as error:
        if device == "cpu" or not is_out_of_memory(error):
            raise
    return _tune(base, texts, classes, "cpu", seed, tick)


def with_weights(base: TextNetwork, content: bytes) -> TextNetwork:
    network = _copy(base)
    network.model.load_state_dict(safetensors.torch.load(content), strict=False)
    return network


def _copy(base: TextNetwork) -> TextNetwork:
    network = copy.copy(base)
    with TURN:
        network.model = copy.deepcopy(base.model, {id(base.tokenizer): base.tokenizer}).to("cpu")
    return network


def _tune(
    base: TextNetwork, texts: Sequence[str], classes: Rows, device: str, seed: int, tick: Callable[[], None]
) -> bytes:
    """Each class has a learned prototype, which starts at its mean. Texts are drawn to their own."""
    network, rng = _copy(base), np.random.default_rng(seed % 2**63)
    network.model.to(device).requires_grad_(False)
    weights = tunable_weights(network)
    # A long text is learned from its start.
    windows = [network.split(text, "document") for text in texts]
    starts, lengths = [one.texts[0] for one in windows], np.array([one.tokens[0] for one in windows])
    targets = torch.as_tensor(np.unique(classes, return_inverse=True)[1], device=device)
    # float16 would need its gradients scaled.
    is_half = half_precision(device) == torch.bfloat16

    def embed(batch: Rows) -> Tensor:
        tick()
        with TURN:
            features = network.features([starts[at] for at in batch], "document")
        features |= {name: one.to(device) for name, one in features.items() if isinstance(one, Tensor)}
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=is_half):
            return functional.normalize(network.vectors(features, "document").float())

    steps = min(MOST_STEPS, EPOCHS * math.ceil(len(texts) / BATCH))
    prototypes = torch.zeros(int(targets.max()) + 1, network.dimension, device=device)
    sample = rng.permutation(len(texts))[: steps * BATCH // EPOCHS]
    for batch in np.array_split(sample[np.argsort(lengths[sample])], math.ceil(len(sample) / (2 * BATCH))):
        prototypes += functional.one_hot(targets[batch], len(prototypes)).float().T @ embed(batch)
    prototypes = functional.normalize(prototypes)
    prototypes = functional.normalize(prototypes - prototypes.mean(0)).requires_grad_()
    rate = LEARNING_RATE * min(1, _REFERENCE_WIDTH / network.dimension) ** 2
    groups: list[dict[str, Any]] = [
        {"params": [one.requires_grad_() for one in weights.values()]},
        {"params": [prototypes], "lr": 1e-3},
    ]
    optimiser = torch.optim.AdamW(groups, rate, fused=device != "mps")
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps), 1)
    )
    for _, batch in zip(range(steps), _batches(lengths, rng), strict=False):
        scores = embed(batch) @ functional.normalize(prototypes).T / TEMPERATURE
        optimiser.zero_grad()
        torch.autograd.backward(functional.cross_entropy(scores, targets[batch]))
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
        schedule.step()
    return safetensors.torch.save({name: one.detach().cpu().half() for name, one in weights.items()})


def _batches(lengths: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    """Endless. Texts of like length go together, since a batch is padded to its longest."""
    while True:
        order = rng.permutation(len(lengths))
        for some in np.array_split(order, math.ceil(len(order) / (BATCH * _BATCHES_SORTED))):
            batches = np.array_split(some[np.argsort(lengths[some])], math.ceil(len(some) / BATCH))
            yield from (batches[at] for at in rng.permutation(len(batches)))
