"""A flat learning curve does not end labelling while the queue still turns up a rare class."""

from types import SimpleNamespace

import numpy as np
import pytest

from nextpick_engine.evaluation import sampling, stopping
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import evaluate
from nextpick_engine.tasks import TASKS

ITEMS, LABELS, SHARE = 8000, 1000, 0.1


@pytest.mark.parametrize(
    ("found_at", "advice", "code"), [(0, "stop", "plateau"), (LABELS - 20, "continue", "improving")]
)
def test_labelling_goes_on_only_while_the_last_labels_hold_the_rare_class(found_at, advice, code):
    rows, everything = np.arange(ITEMS), np.ones(ITEMS, bool)
    held_out = sampling.random_keys(0, "holdout", ITEMS) < SHARE
    training, answers = rows[~held_out][:LABELS], rows % 2
    answers[training[found_at : found_at + 20]] = answers[rows[held_out][:4]] = 2
    labelled = held_out | np.isin(rows, training)
    pool = PoolState(
        task=TASKS["classification"](["even", "odd", "rare"]),
        answers=answers,
        labelled=labelled,
        training=training,
        population=everything,
        embedded=everything,
        complete=labelled,
        skipped=~everything,
        held_out=held_out,
        holdout_share=SHARE,
        copies=rows,
        uploads=rows[:0],
        seed=0,
        batch_size=100,
        fit=lambda _: SimpleNamespace(outputs=lambda some: np.eye(3)[answers[some]]),
    )
    found = stopping.advise(evaluate(pool))
    assert (found.advice, found.code) == (advice, code)
    assert ("'rare'" in found.reason) == (advice == "continue")
