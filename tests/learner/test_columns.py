"""A data frame's columns are read like a file's."""

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.client.errors import BadArgument

WORDS = ["my card is lost", "where is the parcel"]


def mails(count=24):
    numbers = np.arange(count)
    return pd.DataFrame(
        {
            "Subject": [f"Mail {n}" for n in numbers],
            "Message": [f"{WORDS[n % 2]} since day {n}" for n in numbers],
            "Shop": np.array(["north", "south", "west"])[numbers % 3],
        }
    )


def uses(learner):
    return {column.name: column.use for column in learner.client.columns(learner.pool) if column.use != "id"}


@pytest.mark.slow
def test_a_frames_text_is_found_and_a_later_learner_follows_the_folder(tmp_path):
    frame = mails()
    with nextpick.Learner(frame, folder=tmp_path, embedder=None) as learner:
        assert uses(learner) == {"Subject": "text", "Message": "text", "Shop": "unused"}
        learner.client.change_columns(learner.pool, {"Subject": "unused", "Shop": "category"})
    with nextpick.Learner(frame, folder=tmp_path) as learner:
        assert uses(learner) == {"Subject": "unused", "Message": "text", "Shop": "category"}
        learner.teach({n: ("card", "post")[n % 2] for n in range(20)})
        assert list(learner.predict(frame[20:].drop(columns="Subject"))) == ["card", "post"] * 2
        learner.promote(learner.train().version - 1)
        assert [model.live for model in learner.models()[:2]] == [False, True]


def test_several_columns_join_into_the_text(tmp_path):
    with nextpick.Learner(mails(), text=["Message", "Shop"], folder=tmp_path, embedder=None) as learner:
        assert next(learner.client.items(learner.pool)).data == {"text": f"{WORDS[0]} since day 0\n\nnorth"}


def test_a_mark_for_no_label_is_refused_unless_it_is_a_declared_class(tmp_path):
    vectors, labels = np.eye(4), {0: 0, 1: 1, 2: 2, 3: -1}
    with nextpick.Learner(vectors, folder=tmp_path) as learner:
        with pytest.raises(BadArgument, match=r"'-1' may mean that an item has no label.*NaN"):
            learner.teach(labels)
        assert learner.labels() == {}
    with nextpick.Learner(vectors, folder=tmp_path, classes=[-1, 0, 1, 2], labels=labels) as learner:
        assert learner.labels() == labels


def test_named_features_stay_a_table(tmp_path):
    with (
        pytest.warns(UserWarning, match="holds text"),
        nextpick.Learner(mails(), features=["Message", "Shop"], folder=tmp_path) as learner,
    ):
        assert uses(learner) == {"Message": "unused", "Shop": "category"}
