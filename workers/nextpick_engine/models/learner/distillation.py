"""Trains the model that is handed over: a teacher labels the pool, and a student learns from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.sample import Sample, draw_sample
from nextpick_engine.models.learner.student import Student
from nextpick_engine.models.learner.teacher import Teacher, teach
from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Network, apply_link
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space

SHARPENING = 1.5
CORRECTION = 3.0
LABELLED_SHARE = 0.2
"""The least share of the student's batches that is labelled."""
PROBE_SHARE, MOST_PROBES = 0.15, 1000


@dataclass(frozen=True)
class Learned:
    network: Network
    method: str
    sample: Sample
    held_out: Tensor
    """For the sample's first labels, the teacher's predictions without them, in the units of its targets."""


def learn(data: TrainingSet, space: Space, rng: np.random.Generator) -> Learned:
    names = data.class_vectors if data.task == "classification" else None
    suggested = data.suggestions is not None and np.isin(data.suggestions.rows, data.population).any()
    if not (len(data.rows) or suggested or (names is not None and np.isfinite(names).all(1).any())):
        raise SelectionError("A model needs labels, suggestions or class names to learn from.")
    sample = draw_sample(data, space, rng)
    views = Views.of(sample.points, rng, space.monitor)
    teacher = teach(data, sample, views, space, rng)
    network = _distil(teacher, sample, views, rng, space.monitor).rescaled(sample.deviation, sample.mean)
    method = max(teacher.shares, key=teacher.shares.__getitem__)
    return Learned(network, method, sample, apply_link(teacher.held_out, sample.link))


def _distil(
    teacher: Teacher, sample: Sample, views: Views, rng: np.random.Generator, monitor: Monitor
) -> Network:
    link, count, labels, taught = sample.link, len(sample.rows), len(sample.targets), len(teacher.held_out)
    scores = teacher.scores * (SHARPENING if link == "softmax" else 1)
    # The labels that the teacher had no time for correct it.
    untaught, answers = scores[taught:labels], sample.targets[taught:]
    if link == "softmax":
        untaught.copy_(
            torch.where(answers > 0, untaught.amax(1, keepdim=True), untaught) + CORRECTION * answers
        )
    elif link == "sigmoid":
        signs = 2 * answers - 1
        untaught.copy_(signs * (signs * untaught).clamp_min(CORRECTION))
    else:
        untaught.copy_(answers)
    weights = np.ones(count)
    weights[:labels] = np.clip(LABELLED_SHARE * count / max(labels, 1), 1, 10)
    follow = 1.0 if link == "identity" else teacher.shares.get("linear", 0.0)
    student = Student(views, scores, follow, link, rng, monitor)
    if link != "softmax":
        student.train(weights, student.steps)
        return student.network()
    # Probes are kept from the student at first, to see how sure it is of items that it has not seen.
    probes = rng.choice(count, min(int(PROBE_SHARE * count), MOST_PROBES), replace=False)
    student.train(np.where(np.isin(np.arange(count), probes), 0, weights), student.steps * 5 // 6)
    factor = (
        _inverse_temperature(student.network(), teacher, sample, probes) if len(probes) else 1 / SHARPENING
    )
    weights[probes] *= 2
    student.train(weights, student.steps // 6, rate=0.25)
    return student.network().rescaled(factor, teacher.ruled_out)


def _inverse_temperature(network: Network, teacher: Teacher, sample: Sample, probes: np.ndarray) -> float:
    """The factor that makes the mean confidence on the probes equal the accuracy expected there."""
    labels, taught = len(sample.targets), len(teacher.held_out)
    scores = network.scores(sample.points[probes])
    expected = torch.cat([teacher.held_out, teacher.scores[taught:]])[probes].softmax(1).amax(1)
    known = torch.as_tensor((taught <= probes) & (probes < labels), device=scores.device)
    expected[known] = sample.targets[probes[known.cpu().numpy()]].gather(1, scores[known].argmax(1, True))[
        :, 0
    ]
    factors = torch.logspace(-1, 0.5, 61, device=scores.device)
    confidences = torch.stack([(factor * scores).softmax(1).amax(1).mean() for factor in factors])
    return float(factors[(confidences - expected.mean()).abs().argmin()])
