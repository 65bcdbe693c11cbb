"""What a budget of calls teaches the pool's model, by replaying a language model's recorded answers.

python -m benchmarks.llm_calls DATA/stance.csv.gz

The file has the columns text, label, suggestion and confidence. Each seed sets a quarter aside for testing.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from nextpick import Client
from nextpick.connectors.llm.questions import Questions
from nextpick_engine.pool import Floats
from tests.support.in_process import InProcess

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SOURCE = "recorded"


def replay(
    client: Client, table: pd.DataFrame, vectors: Floats, budgets: list[int], seed: int, *, chosen: bool
) -> list[float]:
    """The accuracy against people's labels at each budget. The pool has none of those labels."""
    test, rows = np.split(np.random.default_rng(seed).permutation(len(table)), [len(table) // 4])
    pool, accuracies = f"{chosen}-{seed}", []
    client.put_pool(pool, classes=sorted(set(table.label)), auto_select=False, embedder=None, seed=seed)
    client.upload(pool, ({"id": int(r), "text": table.text[r], "embedding": vectors[r]} for r in rows))

    def answer(asked: list[int]) -> int:
        entries = [{"id": r, "label": table.suggestion[r], "confidence": table.confidence[r]} for r in asked]
        return client.add_suggestions(pool, SOURCE, entries).recorded

    for budget in budgets:
        if chosen:
            questions = Questions(client, pool, SOURCE, budget, examples=0)
            last = questions.preview(client.wait)
            while questions.calls_left(last):
                last = questions.after(last, (), client.wait)
                last = last.with_answers(answer([int(question.item) for question in last.questions]))
        else:
            answer(rows[:budget].tolist())
        client.train(pool)
        predicted = [one.label for one in client.predict(pool, vectors[test]).data]
        accuracies.append(float(np.mean(table.label[test] == predicted)))
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--budgets", type=int, nargs="+", default=[50, 100, 200, 400, 800, 2000])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    table = pd.read_csv(options.file)
    print(f"The recorded answers: {np.mean(table.label == table.suggestion):.1%} right.")
    print(f"The commonest class: {table.label.value_counts(normalize=True).max():.1%}.")
    vectors = SentenceTransformer(ENCODER).encode(table.text.tolist(), normalize_embeddings=True)
    with tempfile.TemporaryDirectory() as folder, InProcess(Path(folder)) as api, Client(api.url) as client:
        ours, random = (
            100
            * np.array(
                [
                    replay(client, table, vectors, options.budgets, seed, chosen=chosen)
                    for seed in range(options.seeds)
                ]
            )
            for chosen in (True, False)
        )
    gains = ours - random
    errors = gains.std(0, ddof=1) / options.seeds**0.5
    print("| Calls | Chosen | Random | Difference, with its standard error |\n|---|---|---|---|")
    for row in zip(options.budgets, ours.mean(0), random.mean(0), gains.mean(0), errors, strict=True):
        print("| {:,} | {:.1f}% | {:.1f}% | {:+.1f} ± {:.1f} |".format(*row))


if __name__ == "__main__":
    main()
