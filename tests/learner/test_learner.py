from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import nextpick
from nextpick.client.errors import BadArgument, Conflict
from nextpick_tools.cli.service import local_service
from tests.goals.pools import overlapping


@pytest.fixture(autouse=True)
def working_directory(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("notebook"))


def orders(count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(count) < 0.05, np.nan, rng.normal(100, 20, count)),
            "country": rng.choice(["fr", "de", "se"], count),
            "placed": pd.date_range("2024-01-01", periods=count, freq="7h"),
        },
        index=pd.Index(1000 + 3 * rng.permutation(count), name="order"),
    )
    return frame.assign(label=np.where(frame.country == "se", 7, 2))


def test_a_frame_keeps_its_index_and_class_names_from_first_pick_to_a_served_folder(tmp_path):
    frame, new = orders(200), orders(30, seed=1)
    with nextpick.Learner(frame) as learner:
        batch = learner.next(12)
        pd.testing.assert_frame_equal(batch, frame.loc[batch.index])
        assert learner.labels() == {}
        assert learner.report().stopping.advice == "too_early"
        assert list(learner.next(12).index) == list(batch.index)
        learner.teach(batch.label)
        learner.skip(skipped := learner.next(1).index[0])
        later = learner.next(150)
        assert len(later) == 150
        assert not {skipped, *batch.index} & {*later.index}
        learner.teach(later.label.head(30).reindex(later.index))
        learner.teach({batch.index[0]: None})
        assert learner.labels() == {**batch.label.iloc[1:], **later.label.head(30)}
        pd.testing.assert_series_equal(learner.predict(new.drop(columns="label")), new.label)
        assert learner.predict(new.drop(columns="label").to_numpy()) == new.label.tolist()
        assert learner.report().labels == 41
        for wrong, cause in [
            ({5: 2}, "No item has the index 5"),
            ([2, 7], "Series or a mapping"),
            ({skipped: [2, 7]}, "one class"),
        ]:
            with pytest.raises(BadArgument, match=cause):
                learner.teach(wrong)
        with pytest.raises(BadArgument, match="no column 'country'"):
            learner.predict(new[["amount"]])
        learner.export(tmp_path / "labels.csv")
        learner.export(tmp_path / "model")
        learner.save(tmp_path / "saved")
        with pytest.raises(BadArgument, match="holds a database"):
            learner.save(tmp_path / "saved")
        taught = learner.labels()
    assert pd.read_csv(tmp_path / "labels.csv").set_index("id").label.to_dict() == taught
    assert nextpick.load(tmp_path / "model").predict(new) == new.label.astype(str).tolist()
    with nextpick.Learner(frame.loc[list(taught)], folder=tmp_path / "saved") as learner:
        assert learner.labels() == taught
        with pytest.raises(BadArgument, match="not in the data"):
            learner.next(1)


@pytest.mark.slow
def test_an_estimator_ranks_never_sees_the_holdout_and_is_not_stored(tmp_path):
    vectors, truth = overlapping(300)
    tree = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
    with nextpick.Learner(
        vectors, estimator=tree, holdout_share=0.3, batch_size=30, folder=tmp_path
    ) as learner:
        for _ in range(3):
            learner.teach({position: truth[position] for position in learner.next(30)})
        held_out = 90 - len(list(learner.client.labels(learner.pool, holdout=False)))
        assert learner.estimator.tree_.n_node_samples[0] == 90 - held_out < 75
        assert learner.predict(vectors) == learner.estimator.predict(vectors).tolist()
        assert 0.6 < learner.report().estimator_score <= 1
        learner.next(30)
        assert "caller" in {
            item.predicted_by for item in learner.client.next(learner.pool, "notebook", 30).data
        }
        with pytest.raises(BadArgument, match="cannot use an estimator"):
            learner.set_goal("finish")
        with pytest.raises(BadArgument, match="predicts with your estimator"):
            learner.export("model")
    assert not hasattr(tree, "tree_")
    with local_service(tmp_path) as client:
        items = client.next("notebook", "ann", 10, wait=60, min_version=client.pool("notebook").version).data
        client.wait(client.start_job("notebook"))
        sources = {item.predicted_by for item in client.next("notebook", None, 10).data}
        assert sources - {None} in ({"head"}, {"model 1"})
        assert len(items) == 10


@pytest.mark.slow
def test_a_pipeline_gets_the_texts():
    vectors, truth = overlapping(60, classes=2)
    frame = pd.DataFrame(
        {"note": [f"{('refund', 'parcel')[side]} number {n}" for n, side in enumerate(truth)]}
    )
    pipeline = make_pipeline(TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), cv=4))
    known = pd.Series(truth[:20] > 0)
    with nextpick.Learner(
        frame, text="note", embeddings=vectors, labels=known[:5], estimator=pipeline
    ) as learner:
        with pytest.warns(UserWarning, match="picked without it"):
            assert len(learner.next(5)) == 5
        learner.teach(known)
        assert len(learner.next(5)) == 5
        assert learner.predict(pd.DataFrame({"note": ["my parcel", "a refund"]})).tolist() == [True, False]


def test_labels_outlive_a_learner_that_was_given_no_folder(capsys):
    frame = orders(40)
    with nextpick.Learner(frame) as unused:
        pass
    with nextpick.Learner(frame) as learner:
        learner.teach(frame.label.head(5))
    assert not unused.folder.exists()
    assert str(learner.folder) in capsys.readouterr().err
    with pytest.raises(Conflict, match="something else"):
        nextpick.Learner(frame.iloc[::-1].set_axis(frame.index), folder=learner.folder)
    with nextpick.Learner(frame, folder=learner.folder) as later:
        assert later.labels() == frame.label.head(5).to_dict()


@pytest.mark.parametrize("way", ["series", "mapping", "teach"])
@pytest.mark.slow
def test_the_target_is_no_feature(way):
    frame = orders(40).rename(columns={"label": "target"})
    labels = {"series": frame.target.head(8), "mapping": frame.target.to_dict()}.get(way)
    with nextpick.Learner(frame, labels=labels, auto_select=False) as learner:
        learner.teach(frame.target.head(8))
        assert learner.predict(frame.assign(target=0)).equals(learner.predict(frame.drop(columns="target")))
        learner.export("model")
    assert "target" not in "".join(path.read_text() for path in Path("model").glob("*.json"))


def test_a_goal_ends_the_loop():
    vectors, truth = overlapping(300)
    with nextpick.Learner(vectors, classes=range(3), goal={"kind": "find", "class": 1}) as learner:
        while len(batch := learner.next(30)):
            learner.teach(dict(zip(batch, truth[batch], strict=True)))
        status = learner.goal()
    assert status.state == "reached"
    assert status.find.found >= 0.95 * (truth == 1).sum()
    assert status.find.read < 300


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("tickets.csv", {}, "Give a data frame"),
        ([], {}, "no items"),
        (pd.DataFrame({"a": [1, 2]}, index=[4, 4]), {}, "4 more than once"),
        (pd.DataFrame({"a": [1, 2]}), {"text": "body"}, "no column 'body'"),
        (np.zeros((3, 2)), {"estimator": "svm"}, "fit and predict"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, cause):
    with pytest.raises(BadArgument, match=cause):
        nextpick.Learner(data, **options)
