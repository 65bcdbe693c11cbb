"""The saving over a whole run, and new topics."""

import numpy as np
import pytest

from nextpick.schemas.reports import Control, Estimate
from nextpick_engine.evaluation.new_topics import latest_uploads
from nextpick_engine.evaluation.saving import whole_run
from tests.insights.pools import CLASSES, filled, fresh, label_round
from tests.support.api import ok


def control(labels, saved, low, high):
    lead, saving = Estimate(value=0, low=0, high=0), Estimate(value=saved, low=low, high=high)
    return Control(labels=labels, curve=[], advantage=lead, labels_saved=saving, verdict="unclear")


def test_the_saving_covers_the_run_and_pays_for_the_holdout():
    saving = whole_run(control(300, 200, 190, 210), 400, 0, 100, 10_000)
    assert (saving.labels_spent, saving.labels_saved.value) == (500, 1200 - 500)
    assert f"saved at least {saving.labels_saved.low:.0f}" in saving.message
    assert "Only the first 300" in saving.message
    assert whole_run(control(300, 150, 140, 160), 400, 0, 100, 600).labels_saved.high == 100


def test_a_small_control_shows_no_saving_for_a_long_run():
    saving = whole_run(control(30, 15, 14, 16), 3000, 0, 100, 10**6)
    assert saving.labels_saved.low < 0 < saving.labels_saved.value
    assert "neither shown nor ruled out" in saving.message


def test_the_report_gives_the_saving(new_pool):
    pool = filled(new_pool, 200, holdout_share=0.2, control_share=0.3)
    label_round(pool, 120, batch_size=120)
    report = fresh(pool, "/report")
    assert report["saving"]["labels_spent"] == 120
    assert report["saving"]["measured_up_to"] == report["control"]["labels"]


@pytest.mark.parametrize(
    ("starts", "ranges"),
    [
        ([], []),
        ([980], [(980, 1000)]),
        ([100, 200, 300, 700, 990], [(700, 1000), (300, 700), (200, 300)]),
        (range(850, 1000), [(900, 1000), (850, 900)]),
    ],
)
def test_small_uploads_are_joined(starts, ranges):
    assert list(latest_uploads(np.array(starts, int), 1000)) == ranges


def test_a_new_topic_shows_until_it_has_a_class(new_pool):
    rng, pool = np.random.default_rng(0), new_pool(classes=CLASSES, open_classes=True)

    def items(name, centres):
        vectors = 6 * np.eye(8)[centres] + rng.normal(size=(len(centres), 8))
        return [
            {"id": f"{name}{n}", "embedding": vector, "text": f"about {name}"}
            for n, vector in enumerate(vectors.tolist())
        ]

    pool.upload(items("old", np.arange(900) % 3))
    pool.label({f"old{n}": CLASSES[n % 3] for n in range(30)})
    pool.upload(items("same", np.arange(120) % 3))
    assert fresh(pool, "/report")["new_topics"] == []
    pool.upload(items("more", np.arange(100) % 3) + items("odd", [5] * 20))
    pool.upload(items("later", np.arange(120) % 3))
    [topic] = fresh(pool, "/report")["new_topics"]
    assert topic["items"] == 20
    assert {example["text"] for example in topic["examples"]} == {"about odd"}
    erased, *others = (example["id"] for example in topic["examples"])
    ok(pool.post("/erasures", {"ids": [erased]}))
    assert f'"{erased}"' not in pool.http.get(f"{pool.path}/report").text
    pool.label(dict.fromkeys(others, "d"))
    assert fresh(pool, "/report")["new_topics"] == []
