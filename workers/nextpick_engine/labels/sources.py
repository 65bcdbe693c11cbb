"""What machines say of items, joined into one prior by a conditional logit whose weights are learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.pool import Mask, Numbers, Rows

UNSTATED_CONFIDENCE = 0.8
LEARNER_PRIOR = ((1.0, 0.0, 0.0), (0.5, 0.01, 0.01))
OTHER_PRIOR = ((0.3, 0.5, 0.5), (0.3, 2.0, 2.0))
"""Means and standard deviations, for a source's log-probability, its first choice, and that choice's rank."""
ANSWER_SPREAD = 0.7
"""The standard deviation of the log-odds by which a source is better or worse at one answer."""
_BLOCK = 50_000


@dataclass(frozen=True)
class Source:
    """The learner, the caller's model, or a source of suggestions."""

    rows: Rows
    """The rows that it has an answer for, ascending."""
    answers: NDArray[Any]
    """Its best answers in the shape (rows, choices), the most probable first."""
    chances: Numbers
    """That each is right, as the source claims, or NaN."""
    is_learner: bool = False
    """Its chances were fitted to this pool's labels, and are taken nearly at their word."""

    @cached_property
    def ranks(self) -> Numbers:
        """Of its confidences, from -1 to 1. They still tell where the confidences are far off."""
        own = np.nan_to_num(self.chances[:, 0], nan=UNSTATED_CONFIDENCE)
        ordered = np.sort(own)
        return (np.searchsorted(ordered, own) + np.searchsorted(ordered, own, "right")) / len(own) - 1

    def places(self, rows: Rows) -> tuple[Rows, Mask]:
        """Where each of `rows` is, and whether it is there."""
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        return places, self.rows[places] == rows


def codes(answers: NDArray[Any]) -> Rows:
    """A number for each answer, which equal answers share."""
    if answers.dtype != object:
        return answers.astype(np.int64)
    return np.fromiter(map(hash, answers.flat), np.int64, answers.size).reshape(answers.shape)


@dataclass(frozen=True)
class Candidates:
    """For each item the answers that a person or a source has named, and a last column for all others."""

    answers: NDArray[Any]
    """(items, columns - 1)."""
    counts: Numbers
    """(items, columns): how many answers a column stands for. A repeated or empty one stands for none."""
    features: Numbers
    """(items, columns, features)."""
    choices: Rows
    """(sources, items): the code of each source's first choice."""

    @classmethod
    def of(cls, sources: Sequence[Source], rows: Rows, answer_count: int, voted: NDArray[Any]) -> Self:
        """`voted` has a row of people's answers for each item. They become the first columns."""
        found = [source.places(rows) for source in sources]
        own = [source.answers[places] for source, (places, _) in zip(sources, found, strict=True)]
        answers = np.hstack([voted, *own])
        keys = codes(answers)
        named = np.hstack(
            [np.ones(voted.shape, bool)]
            + [np.broadcast_to(has[:, None], some.shape) for some, (_, has) in zip(own, found, strict=True)]
        )
        for column in range(1, keys.shape[1]):
            named[:, column] &= ~((keys[:, :column] == keys[:, column, None]) & named[:, :column]).any(1)
        counts = np.column_stack([named, (answer_count - named.sum(1)).clip(0)]).astype(np.float64)
        features, choices = np.zeros((*counts.shape, 3 * len(sources) + 1)), []
        features[..., -1] = bool(sources)
        for number, (source, (places, has), some) in enumerate(zip(sources, found, own, strict=True)):
            says = np.pad(keys[:, :, None] == codes(some)[:, None], ((0, 0), (0, 1), (0, 0)))
            says &= has[:, None, None]
            chances = np.nan_to_num(source.chances[places], nan=UNSTATED_CONFIDENCE)
            floor = 1e-5 if source.is_learner else 1e-3
            rest = (1 - chances.sum(1, keepdims=True)).clip(floor) / max(1, answer_count - some.shape[1])
            stated = np.where(says.any(2), (says * chances[:, None]).sum(2).clip(floor), rest)
            features[..., 3 * number] = np.log(stated) * has[:, None]
            features[..., 3 * number + 1] = says[..., 0]
            features[..., 3 * number + 2] = says[..., 0] * source.ranks[places, None]
            features[..., -1] *= ~says.any(2)
            choices.append(codes(some[:, 0]))
        return cls(answers, counts, features, np.array(choices, np.int64).reshape(len(sources), len(rows)))


class Prior:
    """Starts from what sources claim, and learns how far to trust each, and each of its answers."""

    def __init__(self, sources: Sequence[Source], answer_count: int, labelled: Candidates) -> None:
        self.sources, self.answer_count, self._labelled = sources, answer_count, labelled
        priors = [LEARNER_PRIOR if source.is_learner else OTHER_PRIOR for source in sources]
        self._means, spreads = np.hstack([*priors, [[0.0], [2.0]]])
        self._precisions, self._weights = spreads**-2, self._means.copy()
        self._known = {
            number: np.unique(labelled.choices[number])
            for number, source in enumerate(sources)
            if not source.is_learner and labelled.choices.size
        }
        self._effects = {number: np.zeros(len(known)) for number, known in self._known.items()}

    def __call__(self, candidates: Candidates) -> Numbers:
        """(items, columns): the chance of one answer of each column."""
        scores = candidates.features @ self._weights
        for number, known in self._known.items():
            places = np.searchsorted(known, candidates.choices[number]).clip(max=len(known) - 1)
            effects = self._effects[number][places] * (known[places] == candidates.choices[number])
            scores += effects[:, None] * candidates.features[..., 3 * number + 1]
        odds = np.exp((scores - scores.max(1, keepdims=True)).clip(-40))
        return np.asarray(odds / (odds * candidates.counts).sum(1, keepdims=True))

    def update(self, prior: Numbers, posterior: Numbers) -> None:
        """One Newton step. Both arguments are the chances of whole columns, for the labelled items."""
        features = self._labelled.features
        flat, means = features.reshape(-1, features.shape[2]), np.einsum("ic,icf->if", prior, features)
        curvature = flat.T @ (flat * prior.reshape(-1, 1)) - means.T @ means + np.diag(self._precisions)
        slope = (posterior - prior).ravel() @ flat - self._precisions * (self._weights - self._means)
        step = np.linalg.solve(curvature, slope)
        self._weights += step / max(1, 2 * np.abs(step).max())
        for number, known in self._known.items():
            says, effects = features[..., 3 * number + 1], self._effects[number]
            places = np.searchsorted(known, self._labelled.choices[number])
            expected, found = (prior * says).sum(1), (posterior * says).sum(1)
            slopes = np.bincount(places, found - expected) - effects / ANSWER_SPREAD**2
            curvatures = np.bincount(places, expected * (1 - expected)) + ANSWER_SPREAD**-2
            # Half a step, since the weights move the same way at the same time.
            effects += (slopes / curvatures / 2).clip(-0.5, 0.5)

    def guesses(self, rows: Rows) -> tuple[NDArray[Any], Numbers]:
        """The likeliest answer for rows that some source has, and the chance that it is wrong."""
        first, *others = self.sources
        if first.is_learner and not others:
            # It is calibrated on these very labels. A second fit to them only adds noise.
            places, _ = first.places(rows)
            return first.answers[places, 0], (1 - first.chances[places, 0]).clip(0, 1)
        answers, errors = [], []
        for block in np.array_split(rows, 1 + len(rows) // _BLOCK):
            no_votes = np.zeros((len(block), 0), self.sources[0].answers.dtype)
            candidates = Candidates.of(self.sources, block, self.answer_count, no_votes)
            chances = (self(candidates) * candidates.counts)[:, :-1]
            answers.append(candidates.answers[np.arange(len(block)), chances.argmax(1)])
            errors.append(1 - chances.max(1))
        return np.concatenate(answers), np.concatenate(errors).clip(0, 1)
