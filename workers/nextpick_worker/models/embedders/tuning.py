"""Fine-tunes a text encoder so that texts of one class lie together, and stores what that changed.

A copy is tuned for each fold of the labels, and is tested on that fold. The mean of the copies' weights
(a model soup, Wortsman et al. 2022) has then learned from every label, with no further training.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from nextpick.embedders.placement import TURN, is_out_of_memory
from nextpick.embedders.speed import half_precision
from nextpick.embedders.text_network import TextNetwork
from nextpick_engine.models.softmax import UNSEEN_LOGIT
from nextpick_engine.pool import Floats, Rows

EPOCHS, MOST_STEPS, BATCH = 4, 400, 16
LEARNING_RATE, TEMPERATURE = 2e-4, 0.1
_REFERENCE_WIDTH = 384
"""A wider encoder takes a smaller learning rate."""
_BATCHES_SORTED = 4


@dataclass(frozen=True)
class Lesson:
    texts: Sequence[str]
    vectors: Floats
    """The frozen encoder's."""
    classes: Rows
    class_count: int
    folds: Rows


@dataclass(frozen=True)
class Tuned:
    content: bytes
    """The encoder's weights, as a safetensors file."""
    head: Tensor
    bias: Tensor
    """The classes' logits are its unit vector @ head + bias."""
    out_of_fold: Floats
    """For each text, the probabilities from the copy that did not see it."""


def tunable_weights(network: TextNetwork) -> dict[str, torch.nn.Parameter]:
    """Tables of words stay as they are. They are half of a small encoder, and few of their rows are seen."""
    tables = {id(one.weight) for one in network.model.modules() if isinstance(one, torch.nn.Embedding)}
    return {name: one for name, one in network.model.named_parameters() if id(one) not in tables}


def tune(base: TextNetwork, lesson: Lesson, device: str, seed: int, tick: Callable[[], None]) -> Tuned:
    """Short of memory on the device, it uses the CPU."""
    rng, count = np.random.default_rng(seed % 2**63), len(np.unique(lesson.folds))
    # A long text is learned from its start.
    windows = [base.split(text, "document") for text in lesson.texts]
    starts, lengths = [one.texts[0] for one in windows], np.array([one.tokens[0] for one in windows])
    mean: dict[str, Tensor] = {}
    head, scores = torch.zeros(()), torch.zeros(len(starts), lesson.class_count)
    try:
        for fold in np.unique(lesson.folds):
            student = _Student(base, starts, device, tick)
            own = student.fit(lesson, np.flatnonzero(lesson.folds != fold), lengths, rng)
            tested = np.flatnonzero(lesson.folds == fold)
            with torch.no_grad():
                for batch in np.array_split(tested[lengths[tested].argsort()], -(-len(tested) // BATCH)):
                    scores[batch] = student.embed(batch).cpu() @ own
                head = head + own / count
                for name, one in student.weights.items():
                    mean[name] = one.cpu() / count + mean.get(name, 0)
    except RuntimeError as error:
        if device == "cpu" or not is_out_of_memory(error):
            raise
        return tune(base, lesson, "cpu", seed, tick)
    bias = UNSEEN_LOGIT * (torch.as_tensor(np.bincount(lesson.classes, minlength=lesson.class_count)) == 0)
    content = safetensors.torch.save({name: one.half() for name, one in mean.items()})
    return Tuned(content, head, bias, (scores + bias).softmax(1).numpy())


def paired(base: TextNetwork, content: bytes) -> TextNetwork:
    """Its vector is the frozen encoder's and the tuned one's, side by side and of equal length."""
    network = _copy(base)
    tunable = {id(one) for one in tunable_weights(network).values()}
    shared = {id(one): one for one in [base.tokenizer, *network.model.parameters()] if id(one) not in tunable}
    tuned = copy.deepcopy(network.model, shared)
    tuned.load_state_dict(safetensors.torch.load(content), strict=False)
    network.model, network.dimension = _Pair(network.model, tuned).eval(), 2 * base.dimension
    return network


class _Pair(torch.nn.Module):
    """With the interface of a `SentenceTransformer`."""

    truncate_dim = transformers_model = None

    def __init__(self, frozen: Any, tuned: Any) -> None:
        super().__init__()
        self.halves: Any = torch.nn.ModuleList([frozen, tuned])
        for name in ("modalities", "prompts", "default_prompt_name", "preprocess"):
            setattr(self, name, getattr(frozen, name))

    def forward(self, features: dict[str, Any], **route: str) -> dict[str, Tensor]:
        # Each writes its results into the dictionary that it is given.
        found = [
            one(dict(features), **route)["sentence_embedding"][:, : one.truncate_dim] for one in self.halves
        ]
        return {"sentence_embedding": torch.cat([normalize(one) for one in found], 1)}


def _copy(base: TextNetwork) -> TextNetwork:
    network = copy.copy(base)
    with TURN:
        network.model = copy.deepcopy(base.model, {id(base.tokenizer): base.tokenizer}).to("cpu")
    return network


class _Student:
    def __init__(self, base: TextNetwork, texts: list[str], device: str, tick: Callable[[], None]) -> None:
        self._network, self._texts, self._device, self._tick = _copy(base), texts, device, tick
        model = self._network.model.to(device).requires_grad_(False)
        self.weights = {name: one.requires_grad_() for name, one in tunable_weights(self._network).items()}
        # float16 would need its gradients scaled.
        self._is_half = half_precision(device) == torch.bfloat16
        if self._is_half and device == "cpu" and model.transformers_model is not None:
            # There, the gradient of the fused attention takes longer than all the rest.
            model.transformers_model.set_attn_implementation("eager")

    def embed(self, batch: Rows) -> Tensor:
        self._tick()
        with TURN:
            features = self._network.features([self._texts[at] for at in batch], "document")
        features |= {name: one.to(self._device) for name, one in features.items() if isinstance(one, Tensor)}
        with torch.autocast(torch.device(self._device).type, torch.bfloat16, enabled=self._is_half):
            return normalize(self._network.vectors(features, "document").float())

    def fit(self, lesson: Lesson, rows: Rows, lengths: Rows, rng: np.random.Generator) -> Tensor:
        """Gives the head. Each class has a prototype, which starts at its mean, and draws its texts to it."""
        targets = torch.as_tensor(lesson.classes[rows], dtype=torch.int64)
        means = normalize(one_hot(targets, lesson.class_count).float().T @ torch.tensor(lesson.vectors[rows]))
        prototypes = normalize(means - means[targets.unique()].mean(0)).to(self._device).requires_grad_()
        targets, steps = targets.to(self._device), min(MOST_STEPS, EPOCHS * math.ceil(len(rows) / BATCH))
        groups: list[dict[str, Any]] = [
            {"params": list(self.weights.values())},
            {"params": [prototypes], "lr": 1e-3},
        ]
        rate = LEARNING_RATE * min(1, _REFERENCE_WIDTH / self._network.dimension) ** 2
        optimiser = torch.optim.AdamW(groups, rate, fused=self._device != "mps")
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps), 1)
        )
        for _, batch in zip(range(steps), _batches(lengths[rows], rng), strict=False):
            scores = self.embed(rows[batch]) @ normalize(prototypes).T / TEMPERATURE
            optimiser.zero_grad()
            torch.autograd.backward(cross_entropy(scores, targets[batch]))
            torch.nn.utils.clip_grad_norm_(self.weights.values(), 1)
            optimiser.step()
            schedule.step()
        return normalize(prototypes.detach()).T.cpu() / TEMPERATURE


def _batches(lengths: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    """Endless. Texts of like length go together, since a batch is padded to its longest."""
    while True:
        order = rng.permutation(len(lengths))
        for some in np.array_split(order, math.ceil(len(order) / (BATCH * _BATCHES_SORTED))):
            batches = np.array_split(some[np.argsort(lengths[some])], math.ceil(len(some) / BATCH))
            yield from (batches[at] for at in rng.permutation(len(batches)))
