"""Span F1 on WNUT-17's development set, by the tokens labelled."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.tasks.datasets import conll
from benchmarks.tasks.experiment import chooser, first_labels, unlabelled, with_picks
from benchmarks.tasks.features import TEXT_MODEL, Arrays
from benchmarks.tasks.wnut17 import ROUNDS, SENTENCES, TOKENS
from benchmarks.tasks.wnut17 import spans as entities
from nextpick.embedders import files
from nextpick.embedders.spans import Span, decode
from nextpick.embedders.words import Words
from nextpick_engine.evaluation.scoring import score
from nextpick_engine.pool import Pool
from nextpick_engine.tasks.spans import Label, Spans
from nextpick_worker.jobs.heads.ranking import ragged
from nextpick_worker.jobs.heads.spans import ROUND_WORK
from nextpick_worker.models.embedders.local import embed_items
from nextpick_worker.models.heads import loading, tagger

ROWS = ("random", "auto", "entropy")
SPENT = [TOKENS * done for done in range(2, ROUNDS + 1)]


def span_f1(found: Sequence[Label], labels: Sequence[Label], classes: Sequence[str]) -> float:
    task = Spans(classes)
    estimate = score(task, task.encode(found), task.encode(labels), np.ones(len(labels)))
    return estimate.value if estimate else 0.0


def posts(data: Path, part: str) -> list[tuple[str, list[Span]]]:
    found = []
    for sentence in conll(data / f"wnut17-{part}.conll"):
        words, tags = zip(*sentence, strict=True)
        starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
        label = [
            {"start": starts[first], "end": starts[last + 1] - 1, "label": name}
            for first, last, name in sorted(entities(tags, [0] * len(tags)))
        ]
        found.append((" ".join(words), label))
    return found


def load(data: Path) -> Arrays:
    train = posts(data, "train")
    texts, labels = zip(*train, *posts(data, "dev"), strict=True)
    encoder = loading.word_encoder(files.locate(TEXT_MODEL, None, False), False, False)
    words = encoder.read(texts, "cpu")
    return {
        "embeddings": embed_items([{"text": text} for text, _ in train], TEXT_MODEL).vectors,
        "offsets": np.concatenate([one.offsets for one in words]),
        "vectors": np.concatenate([one.vectors for one in words]),
        "ends": np.cumsum([len(one.offsets) for one in words]),
        "labels": np.array(json.dumps(labels)),
        "tokens": np.array([len(text.split(" ")) for text, _ in train], np.float32),
        "work": np.array([len(text) * encoder.weights / ROUND_WORK for text, _ in train]),
    }


def curve(arrays: Arrays, strategy: str, seed: int) -> Arrays:
    texts = list(
        map(Words, *(np.split(arrays[name], arrays["ends"][:-1]) for name in ("offsets", "vectors")))
    )
    labels, tokens = json.loads(str(arrays["labels"])), arrays["tokens"]
    classes, size = sorted({span["label"] for label in labels for span in label}), len(tokens)
    rng, choose = np.random.default_rng([seed, 1]), chooser(strategy, {"budget": TOKENS}, seed)
    labelled, is_read = first_labels(size, SENTENCES, seed), np.full(size, strategy == "random")
    dimension = arrays["embeddings"].shape[1]
    states = ragged({row: texts[row].vectors[:, :dimension] for row in range(size)}, size)
    spent, scores = [], []
    for _ in range(ROUNDS):
        network = tagger.train(
            [texts[row] for row in labelled], [labels[row] for row in labelled], classes, seed=seed
        )
        chances = tagger.probabilities(network, texts)
        found = [decode(texts[row].offsets, chances[row], classes) for row in range(size, len(texts))]
        spent.append(tokens[labelled].sum())
        scores.append(100 * span_f1(found, labels[size:], classes))
        rows = unlabelled(size, labelled)
        new = rng.permutation(rows[~is_read[rows]])
        is_read[new[arrays["work"][new].cumsum() <= 1]] = True
        pool = Pool(
            candidates=rows[is_read[rows]],
            labelled=labelled,
            task="tokens",
            class_count=len(classes),
            embeddings=arrays["embeddings"],
            costs=tokens,
            token_probabilities=ragged(dict(enumerate(chances[:size])), size),
            token_embeddings=states,
        )
        labelled = with_picks(labelled, choose(pool, 500))
    return {"spent": np.array(spent), "scores": np.array(scores)}
