"""What an annotator of a real Label Studio is shown: the project's own predictions, and our proposals."""

import numpy as np
import pytest

from nextpick import Client
from tests.embedding import tiny
from tests.embedding.test_boxes import scene
from tests.embedding.test_spans import post, truth
from tests.label_studio.studio import Link, choices_config, chosen, messages, part
from tests.support.api import ok
from tests.support.in_process import InProcess
from tests.support.servers import wait_until

pytestmark = pytest.mark.label_studio

SPANS = """<View><Text name="shown" value="$message"/><Labels name="tag" toName="shown">
    <Label value="person"/><Label value="location"/></Labels></View>"""
BOXES = """<View><Image name="shown" value="$picture"/><RectangleLabels name="tag" toName="shown">
    <Label value="red"/><Label value="blue"/></RectangleLabels></View>"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def embedding_client(tmp_path_factory, models):
    service = InProcess(tmp_path_factory.mktemp("proposals"), embedders=f"{models}/*")
    with service, Client(service.url, "") as connected:
        yield connected


def predicted(data, result, score=None, version="theirs"):
    return {"data": data, "predictions": [{"result": result, "score": score, "model_version": version}]}


def served(project, user=None):
    """The next task, and its one pre-annotation."""
    task = project.next_task(user or project.admin)
    (prediction,) = task["predictions"]
    return task, prediction["result"]


def embedded_step(link):
    link.pull()
    wait_until(lambda: link.client.pool(link.pool).embedding.state != "running", "the embedding")
    link.client.next(link.pool)
    return link.step()


def rectangle(box):
    """From the pixels of a `scene`."""
    place = {
        side: box[side] / (12 if side in ("x", "width") else 6) for side in ("x", "y", "width", "height")
    }
    return part("rectanglelabels", **place, rectanglelabels=[box["label"]])


def test_own_predictions_stay_visible_and_their_scores_rank(new_project, client):
    scores = [0.9, 0.55, 0.99, 0.7]
    tasks = [predicted(data, chosen("b"), score) for data, score in zip(messages(4), scores, strict=True)]
    project = new_project(choices_config("ab"), tasks)
    _, doubtful, _, next_doubtful = project.tasks
    newer = {"task": doubtful, "model_version": "not chosen", "result": chosen("a"), "score": 1}
    ok(project.admin.post("/api/predictions/", json=newer))
    link = Link(project, client, strategy="least-confidence", embedder=None)
    assert link.step() == 4
    task, result = served(project)
    assert (task["id"], result) == (doubtful, chosen("b"))
    first = client.next(project.pool).data[0]
    assert (first.predicted_by, first.suggestion.confidence) == ("caller", 0.55)

    version = client.pool(project.pool).version
    link = Link(project, client, strategy="least-confidence", embedder=None)
    link.step()
    assert served(project)[1] == chosen("b"), "a new sync forgot the version that the project had chosen"
    assert client.pool(project.pool).version == version

    project.annotate(project.admin, doubtful, chosen("a"))
    retrained = [newer | {"task": next_doubtful, "model_version": "theirs", "score": 0.5}]
    ok(project.admin.post(f"{project.path}import/predictions", json=retrained))
    link.step()
    task, result = served(project)
    assert (task["id"], result) == (next_doubtful, chosen("a"))
    assert project.get("model-versions/")["theirs"] == 5
    assert not link.told()


@pytest.mark.parametrize("task", ["spans", "boxes"])
def test_the_scores_of_own_spans_and_boxes_rank(new_project, client, task):
    if task == "spans":
        config, data, mark = SPANS, {"message": "q a"}, part("labels", start=0, end=1, labels=["person"])
    else:
        item, boxes = scene(0)
        config, data, mark = BOXES, {"picture": item["data"]["image"]}, rectangle(boxes[0])
    project = new_project(config, [predicted(data, [mark | {"score": score}]) for score in (0.99, 0.6, 0.9)])
    link = Link(project, client, strategy="entropy", embedder=None)
    link.step()
    assert [int(item.id) - project.tasks[0] for item in client.next(project.pool, limit=3).data] == [1, 2, 0]
    assert served(project)[1] == [mark | {"score": 0.6}]
    assert not link.told()


def test_the_holdout_is_shown_no_own_prediction(new_project, client):
    project = new_project(choices_config("ab"), [predicted(data, chosen("a")) for data in messages(6)])
    Link(project, client, holdout_share=0.5).step()
    shown = {}
    for _ in range(6):
        task, shown[task["id"]] = served(project)
        project.annotate(project.admin, task["id"], chosen("b"))
    Link(project, client).pull()
    arms = {int(label.id): label.origin.arm for label in client.labels(project.pool)}
    assert set(arms.values()) == {"active", "holdout"}
    assert shown == {task: chosen("a") if arm == "active" else [] for task, arm in arms.items()}


def test_several_classes_are_proposed(new_project, client):
    project = new_project(choices_config("abc", choice="multiple"), messages(1))
    link = Link(project, client, prelabels=True, strategy="entropy", embedder=None)
    link.pull()
    client.upload(project.pool, [{"id": project.tasks[0], "probabilities": [0.9, 0.2, 0.6]}])
    link.step()
    assert served(project)[1] == chosen("a", "c")


def test_spans_are_proposed_where_the_project_has_none(new_project, embedding_client, models):
    def marks(text):
        return [
            part("labels", start=at["start"], end=at["end"], text=text[at["start"]], labels=[at["label"]])
            for at in truth(text)
        ]

    labelled = [
        {"data": {"message": post(n)}, "annotations": [{"result": marks(post(n))}]} for n in range(20)
    ]
    own = marks(post(20))[:1]
    project = new_project(SPANS, [*labelled, predicted({"message": post(20)}, own), {"message": post(21)}])
    embedder = tiny.word_model(models / "words")
    assert (
        embedded_step(Link(project, embedding_client, prelabels=True, strategy="auto", embedder=embedder))
        == 2
    )
    shown = {}
    for _ in range(2):
        task, result = served(project)
        shown[task["data"]["message"]] = [mark["value"] for mark in result]
        project.annotate(project.admin, task["id"], result)
    assert shown == {post(20): [own[0]["value"]], post(21): [mark["value"] for mark in marks(post(21))]}


def test_boxes_are_proposed_in_per_cent(new_project, embedding_client, models):
    scenes = [scene(n) for n in range(21)]
    tasks = [
        {"data": {"picture": item["data"]["image"]}, "annotations": [{"result": [*map(rectangle, boxes)]}]}
        for item, boxes in scenes
    ]
    del tasks[-1]["annotations"]
    project, embedder = new_project(BOXES, tasks), tiny.patch_model(models / "patches")
    embedded_step(Link(project, embedding_client, prelabels=True, strategy="auto", embedder=embedder))

    def centres(result):
        values = [mark["value"] for mark in result]
        return {v["rectanglelabels"][0]: (v["x"] + v["width"] / 2, v["y"] + v["height"] / 2) for v in values}

    proposed, true = centres(served(project)[1]), centres(map(rectangle, scenes[-1][1]))
    assert proposed.keys() == true.keys()
    assert all(np.allclose(proposed[name], true[name], atol=8) for name in true)
