"""Distillation (Hinton et al. 2015): the teacher labels the sample, and the student learns from that."""

import numpy as np
import torch

from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.learner.student import Student
from nextpick_engine.models.learner.teacher import Teacher
from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Network
from nextpick_engine.monitor import Monitor

SHARPENING = 1.5
CORRECTION = 3.0
LABELLED_SHARE = 0.2
"""The least share of the student's batches that is labelled."""
PROBE_SHARE, MOST_PROBES = 0.15, 1000


def distil(
    teacher: Teacher, sample: Sample, views: Views, rng: np.random.Generator, monitor: Monitor
) -> Network:
    link, count, labels, fitted = sample.link, len(sample.rows), len(sample.targets), teacher.fitted
    scores = teacher.scores * (SHARPENING if link == "softmax" else 1)
    # The labels that the teacher had no time for correct it.
    later, answers = scores[fitted:labels], sample.targets.values[fitted:]
    if link == "softmax":
        answers = torch.where(answers > 0, later.amax(1, keepdim=True), later) + CORRECTION * answers
    elif link == "sigmoid":
        signs = 2 * answers - 1
        answers = signs * (signs * later).clamp_min(CORRECTION)
    later.lerp_(answers, sample.targets.weights[fitted:, None])
    weights = np.ones(count)
    weights[:labels] = np.clip(LABELLED_SHARE * count / max(labels, 1), 1, 10)
    follow = 1.0 if link == "identity" else teacher.shares.get("linear", 0.0)
    student = Student(views, scores, follow, link, rng, monitor)
    if link != "softmax":
        student.fit(weights, student.steps)
        return student.network()
    # Probes are kept from the student at first, to see how sure it is of items that it has not seen.
    probes = rng.choice(count, min(int(PROBE_SHARE * count), MOST_PROBES), replace=False)
    student.fit(np.where(np.isin(np.arange(count), probes), 0, weights), student.steps * 5 // 6)
    factor = (
        _inverse_temperature(student.network(), teacher, sample, probes) if len(probes) else 1 / SHARPENING
    )
    weights[probes] *= 2
    student.fit(weights, student.steps // 6, rate=0.25)
    return student.network().rescaled(factor, teacher.ruled_out)


def _inverse_temperature(network: Network, teacher: Teacher, sample: Sample, probes: np.ndarray) -> float:
    """The factor that makes the mean confidence on the probes equal the accuracy expected there."""
    labels, fitted = len(sample.targets), teacher.fitted
    scores = network.scores(sample.points[probes])
    expected = torch.cat([teacher.held_out, teacher.scores[labels:]])[probes].softmax(1).amax(1)
    known = np.flatnonzero((fitted <= probes) & (probes < labels))
    expected[known] = sample.targets.values[probes[known]].gather(1, scores[known].argmax(1, True))[:, 0]
    factors = torch.logspace(-1, 0.5, 61, device=scores.device)
    confidences = torch.stack([(factor * scores).softmax(1).amax(1).mean() for factor in factors])
    return float(factors[(confidences - expected.mean()).abs().argmin()])
