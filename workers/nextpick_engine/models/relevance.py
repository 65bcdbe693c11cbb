"""Ranks a whole pool by how likely each item is to be of one class.

Two support vector machines learn from the same answers: a linear one on the TF-IDF of words and pairs of
words, and one with a Gaussian kernel on the embeddings. The score is the weighted sum of their z-scores.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC
from torch import Tensor

from nextpick_engine.models.learner.inputs import class_texts
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.space import Space, subsample
from nextpick_engine.pool import Floats, Mask, Rows

MOST_CHARACTERS = 20_000
HIT_RATIO = 9.8
"""All hits together weigh this many times as much as all misses. This and `WORD_PENALTY` are ASReview's."""
WORD_PENALTY, KERNEL_PENALTY = 0.11, 0.3
KERNEL_PRECISION = 2.0
"""In exp(−precision · d²), where the pool's mean squared distance from its centre is 1."""
LANDMARKS = 512
EVEN_TERMS = 130
"""At this many terms in the median text, words count as much as the embedding, which blurs a long text."""
_BACKGROUND = 20

_HASHER = HashingVectorizer(
    ngram_range=(1, 2), n_features=2**21, alternate_sign=False, norm=None, dtype=np.float32
)


class Terms:
    """The TF-IDF of a pool's texts, a row for each row of the pool."""

    def __init__(self, pages: Iterable[Sequence[str]]) -> None:
        counts = sparse.vstack([_counts(page) for page in pages], format="csr")
        self._weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
        # Most of the hasher's columns are empty, and each would cost time in every fit.
        self._columns = np.union1d(np.flatnonzero(counts.getnnz(axis=0)), [0])
        self.matrix = self._weighting.transform(counts, copy=False)[:, self._columns]
        lengths = np.diff(self.matrix.indptr)
        typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0
        self.weight = typical / (typical + EVEN_TERMS)

    def of(self, text: str) -> Any:
        return self._weighting.transform(_counts([text]))[:, self._columns]


def _counts(texts: Sequence[str]) -> Any:
    return _HASHER.transform(text[:MOST_CHARACTERS] for text in texts)


@dataclass(frozen=True)
class Query:
    """Words that say what is sought. They count as one more hit, which fades as real ones come."""

    text: str
    vector: Floats | None


def query_text(name: str, descriptions: Mapping[str, str]) -> str | None:
    """None for a code such as 1 or B2, which says nothing of its class."""
    (text,) = class_texts([name], descriptions)
    return text if sum(map(str.isalpha, text)) > 1 else None


@dataclass(frozen=True)
class Views:
    """The ways in which a pool's items can be read."""

    terms: Terms | None
    space: Space | None
    embedded: Mask


def relevance(views: Views, answered: Rows, hits: Mask, query: Query | None, rows: Rows) -> Floats | None:
    """The scores of `rows`. None if there is neither a hit nor a query to start from."""
    if hits.all():
        # A machine needs two sides. Most of a pool is not of a rare class, so a few of its items stand in.
        background = subsample(rows, _BACKGROUND)
        answered, hits = np.append(answered, background), np.append(hits, np.zeros(len(background), bool))
    word_weight = 0 if views.terms is None else views.terms.weight
    parts = [
        (word_weight, _by_words(views.terms, answered, hits, query, rows)),
        (1 - word_weight, _by_vectors(views, answered, hits, query, rows)),
    ]
    scores = [weight * part for weight, part in parts if part is not None]
    return np.sum(scores, axis=0, dtype=np.float32) if scores else None


def _by_words(
    terms: Terms | None, answered: Rows, hits: Mask, query: Query | None, rows: Rows
) -> Floats | None:
    if terms is None or not (hits.any() or query):
        return None
    features = terms.matrix[answered]
    if query:
        features = sparse.vstack([features, terms.of(query.text)], format="csr")
    return _z_scores((terms.matrix @ _fit(features, hits, WORD_PENALTY))[rows])


def _by_vectors(views: Views, answered: Rows, hits: Mask, query: Query | None, rows: Rows) -> Floats | None:
    space, vector, readable = views.space, query.vector if query else None, views.embedded[rows]
    answered, hits = answered[views.embedded[answered]], hits[views.embedded[answered]]
    if space is None or hits.all() or not readable.any() or (vector is None and not hits.any()):
        return None
    points, chosen = space.take(answered), _landmarks(hits)
    if vector is not None:
        points, chosen = torch.cat([points, space.place(vector[None])]), np.append(chosen, len(hits))
    # Nyström's approximation, which is exact while every answer is a landmark.
    landmarks = points[chosen]
    similarities = _kernel(points, landmarks)
    gram = similarities[chosen]
    gram.diagonal().add_(1e-3)
    root = torch.linalg.cholesky(gram)
    features = torch.linalg.solve_triangular(root, similarities.T, upper=False).T
    direction = torch.as_tensor(_fit(features.cpu().numpy(), hits, KERNEL_PENALTY)).to(root)
    weights = torch.linalg.solve_triangular(root.T, direction[:, None], upper=True)[:, 0]
    scores = np.zeros(len(rows), np.float32)
    margins = space.map(partial(_margins, landmarks, weights), rows[readable], progress=True)
    scores[readable] = _z_scores(margins.cpu().numpy())
    return scores


def _landmarks(hits: Mask) -> Rows:
    """The hits, and the latest misses, which lie where the reading is now."""
    misses = np.flatnonzero(~hits)
    found = subsample(np.flatnonzero(hits), max(LANDMARKS * 2 // 3, LANDMARKS - len(misses)))
    return np.concatenate([found, misses[-(LANDMARKS - len(found)) :]])


def _margins(landmarks: Tensor, weights: Tensor, points: Tensor) -> Tensor:
    return _kernel(points, landmarks) @ weights


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    return squared_distances(a, b).clamp_max_(40).mul_(-KERNEL_PRECISION).exp_()


def _fit(features: Any, hits: Mask, penalty: float) -> Floats:
    """A last row of `features` beyond `hits` is the query's."""
    query_weights = [1 / (1 + hits.sum())] * (features.shape[0] - len(hits))
    sides = np.append(hits, np.ones(len(query_weights), bool))
    weights = np.append(np.ones(len(hits)), query_weights)
    weights[~sides] = weights[sides].sum() / (HIT_RATIO * (~sides).sum())
    machine = LinearSVC(C=penalty, dual=True, tol=0.01, max_iter=10_000, random_state=0)
    direction: Floats = machine.fit(features, sides, weights / weights.mean()).coef_[0].astype(np.float32)
    return direction


def _z_scores(margins: Floats) -> Floats:
    scores: Floats = (margins - margins.mean()) / max(float(margins.std()), 1e-30)
    return scores
