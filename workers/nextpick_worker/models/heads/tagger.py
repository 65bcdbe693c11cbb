"""The span head: a tag for each word. Tag 0 is outside, 2c + 1 begins class c, and 2c + 2 continues it."""

import math
from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from nextpick.embedders.spans import Span
from nextpick.embedders.words import LEAST_CHANCE, Words
from nextpick_engine.models.network import Network
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Floats, Rows
from nextpick_worker.models.heads.names import matching_class

HIDDEN, STEPS, BATCH = 128, 200, 256
DROPOUT, RATE, DECAY, BALANCE = 0.3, 0.008, 0.1, 0.3


def tags_of(words: Words, spans: Sequence[Span], classes: Sequence[str]) -> Rows:
    """A span takes every word that it touches. Of nested spans, the longest counts."""
    tags, (starts, ends) = np.zeros(len(words.offsets), np.int64), words.offsets.T
    for span in sorted(spans, key=lambda span: span["start"] - span["end"]):
        first, end = np.searchsorted(ends, span["start"], "right"), np.searchsorted(starts, span["end"])
        if first < end and not tags[first:end].any():
            tags[first:end] = 2 * classes.index(span["label"]) + 2
            tags[first] -= 1
    return tags


def split_tag(tag: str) -> tuple[str, str]:
    """`B-PER` is the beginning of a PER."""
    return (tag[0], tag[2:]) if tag[1:2] == "-" else ("I", tag)


def start(width: int, classes: Sequence[str], their_tags: Sequence[str] = (), seed: int = 0) -> Network:
    """Untrained, it repeats the tagger whose scores end each vector, as far as the classes' names agree."""
    count = 2 * len(classes) + 1
    weights = torch.zeros(width, count)
    for row, name in enumerate(their_tags, width - len(their_tags)):
        prefix, kind = split_tag(name)
        index = None if name == "O" else matching_class(kind, classes)
        weights[row, 0 if index is None else 2 * index + (1 if prefix in "BSU" else 2)] = 1
    # Each of their tags adds what its score has above the lowest.
    bias = -math.log(LEAST_CHANCE) * weights.sum(0)
    hidden = torch.randn(width, HIDDEN, generator=torch.Generator().manual_seed(seed)) / width**0.5
    return Network("softmax", weights, bias, hidden, torch.zeros(HIDDEN), torch.zeros(HIDDEN, count))


def train(
    texts: Sequence[Words],
    labels: Sequence[Sequence[Span]],
    classes: Sequence[str],
    their_tags: Sequence[str] = (),
    seed: int = 0,
    monitor: Monitor | None = None,
    device: str = "cpu",
) -> Network:
    vectors = torch.from_numpy(np.concatenate([words.vectors for words in texts]))
    tags = torch.from_numpy(
        np.concatenate([tags_of(*pair, classes) for pair in zip(texts, labels, strict=True)])
    )
    network = start(vectors.shape[1], classes, their_tags, seed)
    generator = torch.Generator().manual_seed(seed)
    # Most words are outside every span. Drawn evenly, few labels teach a tagger to find nothing.
    chances = tags.bincount()[tags].float() ** -BALANCE
    steps = int(STEPS * np.clip(len(tags) / 15_000, 1, 4) ** 0.5)
    batches = torch.multinomial(chances, steps * BATCH, replacement=True, generator=generator)
    tensors = [getattr(network, field.name).to(device) for field in fields(network)[1:]]
    network = Network("softmax", *tensors)
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in tensors], weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    masks = (torch.rand(2 * BATCH, vectors.shape[1], generator=generator) > DROPOUT) / (1 - DROPOUT)
    masks[:, vectors.shape[1] - len(their_tags) :] = 1
    vectors, tags, batches, masks = (each.to(device) for each in (vectors, tags, batches, masks))
    with torch.enable_grad():
        for step, rows in enumerate(batches.view(steps, -1)):
            if monitor is not None:
                monitor.tick()
            optimiser.zero_grad()
            points = vectors[rows] * masks[step % BATCH :][:BATCH]
            cross_entropy(network.scores(points), tags[rows]).backward()
            optimiser.step()
            schedule.step()
    return Network("softmax", *(each.detach() for each in tensors))


def probabilities(network: Network, texts: Sequence[Words]) -> list[Floats]:
    """For each text, the probabilities in the shape (words, tags)."""
    vectors = torch.from_numpy(np.concatenate([words.vectors for words in texts]))
    found = network.predict(vectors.to(network.bias.device).float()).cpu()
    return [own.numpy() for own in found.split([len(words.vectors) for words in texts])]
