"""A fine-tuned encoder as one more candidate: kept where it wins, then served, exported and erased."""

import random
import subprocess
import sys

import numpy as np
import pytest
import sqlalchemy as sa

import nextpick
from nextpick.client.errors import Conflict
from nextpick_server.core import tables
from nextpick_worker.jobs.learning.tuned import judge
from nextpick_worker.models.embedders import tuning
from tests.support.in_process import InProcess


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    with InProcess(tmp_path_factory.mktemp("tuning"), embedders=f"{models.folder}/*") as running:
        yield running


@pytest.fixture
def client(service, monkeypatch):
    # Random weights have much further to go than trained ones.
    monkeypatch.setattr(tuning, "LEARNING_RATE", 0.03)
    monkeypatch.setattr(tuning, "EPOCHS", 40)
    with nextpick.Client(service.url) as connected:
        yield connected


def texts(count, seed):
    """The first letter's place in the alphabet decides, which a frozen encoder's mean hardly shows."""
    rng = random.Random(seed)
    letters = [rng.choices("abcdefghijkl", k=4) for _ in range(count)]
    return [" ".join(own) for own in letters], ["early" if own[0] < "g" else "late" for own in letters]


def upload(client, pool, model, words, labels, **settings):
    client.put_pool(pool, embedder=model, **{"auto_select": False} | settings)
    client.upload(pool, [{"id": n, "text": text, "label": labels[n]} for n, text in enumerate(words)])


def stored(service, column):
    with service.db.read() as conn:
        return conn.execute(sa.select(sa.func.count(column))).scalar()


@pytest.mark.slow
def test_a_tuned_model_that_wins_is_served_exported_and_erased(service, client, models, tmp_path):
    upload(client, "wins", models.narrow, *texts(120, seed=0))
    frozen, tuned = client.train("wins"), client.train("wins", tune=True)
    assert (tuned.tuned, tuned.live) == (True, True)
    new, truth = texts(100, seed=1)

    def right(version):
        found = client.predict("wins", new, model=version).data
        return sum(one.label == label for one, label in zip(found, truth, strict=True))

    assert right(tuned.version) > right(frozen.version) + 5
    served, folder = client.predict("wins", new).data, client.export_model("wins", tmp_path)
    script = subprocess.run([sys.executable, folder / "predict.py", *new], capture_output=True, text=True)
    assert script.stdout.split() == [one.label for one in served], script.stderr
    assert "tuned model" in client.train("wins").waiting or "worse" in next(client.models("wins")).waiting

    client.erase("wins", ["0"])
    client.wait(next(client.jobs(pool="wins", kind="train")))
    (successor,) = (one for one in client.models("wins") if one.live)
    assert (successor.tuned, successor.labels, successor.expires_at) == (True, 119, None)
    assert (stored(service, tables.models.c.tuned_weights), stored(service, tables.encoder_parts.c.part)) == (
        1,
        0,
    )


def test_a_tuned_model_that_does_not_win_is_not_kept(client, models):
    words = [f"{'a b' if n % 2 else 'x y'} " * (1 + n // 2) for n in range(32)]
    upload(client, "ties", models.narrow, words, ["even", "odd"] * 16)
    job = client.wait(client.start_training("ties", tune=True))
    assert "not kept" in job.diagnostics["tuning"]
    assert not next(client.models("ties")).tuned


@pytest.mark.slow
def test_the_goal_tunes_before_it_gives_up(client, models):
    goal = {"kind": "model", "accuracy": 0.999}
    words, labels = texts(160, seed=0)
    upload(client, "goal", models.narrow, words, labels, goal=goal, auto_select=True)
    while again := client.next("goal", "annotator-1", limit=50, wait=600).data:
        client.add_labels("goal", {item.id: labels[int(item.id)] for item in again}, "annotator-1")
    status = client.goal("goal")
    (live,) = (one for one in client.models("goal") if one.live)
    assert (status.state, live.tuned, status.model.model) == ("stopped", True, live.version)


def test_only_texts_can_be_tuned(client):
    client.put_pool("vectors", auto_select=False)
    client.upload("vectors", [{"id": "a", "embedding": [0, 1]}])
    with pytest.raises(Conflict, match="Tuning needs"):
        client.train("vectors", tune=True)


def test_a_tuned_model_is_not_kept_for_being_surer_if_it_is_more_often_wrong():
    rows, answers = np.arange(100), np.zeros(100, np.int64)

    def model(right, sureness):
        chances = np.where(rows < right, sureness, 1 - sureness)
        return rows, np.stack([chances, 1 - chances], 1)

    frozen = model(80, 0.6)
    assert not judge(model(76, 0.76), frozen, answers)[0]
    assert judge(model(80, 0.76), frozen, answers)[0]
    assert not judge(frozen, frozen, answers)[0]
