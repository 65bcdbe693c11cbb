"""From a pool's vectors and labels to a trained model."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.inputs import Suggestions, TrainingSet
from nextpick_engine.models.learner.learn import learn
from nextpick_engine.models.network import LINKS, Network
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_worker.models.trained import CPU, TrainedModel

__all__ = ["Suggestions", "TrainingSet", "class_texts", "train"]


def train(
    data: TrainingSet, *, seed: int = 0, device: str = "cpu", monitor: Monitor | None = None
) -> TrainedModel:
    """Raises `SelectionError` where there is nothing to learn from."""
    if data.task not in LINKS:
        raise SelectionError(f"No model can be trained for a {data.task} pool.")
    rows = np.union1d(data.population, data.rows)
    if not len(rows):
        raise SelectionError("A model needs items that have embeddings.")
    space = Space(array_reader(data.embeddings, torch.device(device)), rows, monitor or Monitor())
    with torch.no_grad():
        learned = learn(data, space, seed % 2**63)
    network = Network.from_state(learned.network.state(), CPU)
    return TrainedModel(data.task, space.centre.cpu(), space.scale, [(1.0, network)], learned.figures)


def class_texts(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """What to embed for `TrainingSet.class_vectors`: each name as words, and its description if any."""
    names = (name.replace("_", " ") for name in classes)
    return [
        f"{words}: {descriptions[name]}" if descriptions.get(name) else words
        for name, words in zip(classes, names, strict=True)
    ]
