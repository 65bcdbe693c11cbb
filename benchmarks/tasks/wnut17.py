"""Tokens: a per-word tagger of named entities, paid for by the token."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.tasks import datasets
from benchmarks.tasks.experiment import Choose, Experiment, first_labels, plain, train, unlabelled, with_picks
from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool, Ragged

SENTENCES = 100
TOKENS = 1850
"""About what `SENTENCES` random sentences hold."""
ROUNDS = 6


def curve(arrays: Arrays, choose: Choose, seed: int) -> Iterator[tuple[float, float]]:
    items, counts = int(arrays["train"]), arrays["counts"]
    starts = counts.cumsum() - counts
    sentence_of = np.repeat(np.arange(len(counts)), counts)
    names, tags = np.unique(arrays["tags"], return_inverse=True)
    words = torch.from_numpy(arrays["words"]).float()
    test = sentence_of >= items
    wanted = spans(arrays["tags"][test], sentence_of[test])

    labelled = first_labels(items, SENTENCES, seed)
    for done in range(1, ROUNDS + 1):
        known = np.isin(sentence_of, labelled)
        network = _fit(words[known], torch.from_numpy(tags[known]), len(names), seed)
        probabilities = network(words).softmax(1).numpy()
        found = spans(names[probabilities[test].argmax(1)], sentence_of[test])
        yield int(known.sum()), 200 * len(found & wanted) / (len(found) + len(wanted))
        if done < ROUNDS:
            pool = Pool(
                candidates=unlabelled(items, labelled),
                labelled=labelled,
                task="tokens",
                class_count=len(names),
                embeddings=arrays["embeddings"][:items],
                token_probabilities=Ragged(probabilities, starts[:items], counts[:items]),
            )
            labelled = with_picks(labelled, choose(pool, TOKENS, budget=TOKENS))


def _fit(words: Tensor, tags: Tensor, classes: int, seed: int) -> nn.Sequential:
    # Nineteen words in twenty are no entity. Unweighted, a tagger with few labels finds almost none.
    chances = tags.bincount()[tags].float().rsqrt()
    return train(
        words,
        classes,
        lambda logits, rows: cross_entropy(logits, tags[rows]),
        seed,
        steps=150,
        chances=chances,
    )


def spans(tags: Sequence[str], sentence_of: Sequence[int]) -> set[tuple[int, int, str]]:
    """First word, last word and type of each entity. A stray `I-` opens one."""
    found: list[tuple[int, int, str]] = []
    for place, tag in enumerate(tags):
        if tag == "O":
            continue
        follows = (
            found and found[-1][1:] == (place - 1, tag[2:]) and sentence_of[place - 1] == sentence_of[place]
        )
        first = found.pop()[0] if follows and tag.startswith("I-") else place
        found.append((first, place, tag[2:]))
    return set(found)


EXPERIMENT = Experiment(
    datasets.wnut17,
    curve,
    metric="span F1",
    cost="tokens",
    seeds=3,
    rows=plain("random", "auto", "entropy"),
)
