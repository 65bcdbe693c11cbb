"""The connector against a real Label Studio, step by step."""

from contextlib import closing

import httpx
import pytest

from nextpick import Client
from nextpick.client.errors import Unreachable
from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioError
from nextpick.images import decode_image, unpack_data_uri
from tests.embedding.tiny import noise, saved
from tests.label_studio.studio import Link, choices_config, chosen, history, messages, part
from tests.support.api import ok

pytestmark = pytest.mark.label_studio


def test_tasks_and_classes_follow_the_project(new_project, client):
    project = new_project(choices_config("ab"), messages(4))
    link, (edited, deleted, labelled, _) = Link(project, client), project.tasks
    project.annotate(project.admin, deleted, chosen("a"))
    assert link.pull().items == 4

    project.change(label_config=choices_config("abc"))
    link.pull()
    ok(project.admin.patch(f"/api/tasks/{edited}/", json={"data": {"message": "reworded"}}))
    ok(project.admin.delete(f"/api/tasks/{deleted}/"))
    (added,) = project.add(messages(1))
    project.annotate(project.admin, labelled, chosen("unheard of"))
    assert vars(link.pull()) == {"items": 2, "removed": 1, "labels": 1}
    items = {int(item.id): item for item in client.items(project.pool)}
    assert items[edited].data == {"text": "reworded"}
    assert (items[deleted].in_pool, items[deleted].label, items[added].in_pool) == (False, "a", True)
    assert client.pool(project.pool).classes == ["a", "b", "c", "unheard of"]
    assert "'unheard of'" in link.told()
    version = client.pool(project.pool).version
    assert vars(Link(project, client).pull()) == {"items": 0, "removed": 0, "labels": 0}
    assert client.pool(project.pool).version == version


def test_a_labelled_task_that_shows_something_else_waits_for_a_word(new_project, client):
    project = new_project(choices_config("ab"), messages(2))
    link, (swapped, other) = Link(project, client), project.tasks
    project.annotate(project.admin, swapped, chosen("a"))
    link.pull()
    before = next(client.items(project.pool, [swapped])).data
    for task in (swapped, other):
        ok(project.admin.patch(f"/api/tasks/{task}/", json={"data": {"message": "Quite unrelated words"}}))
    assert link.pull().items == 1
    assert "--changed" in link.told()
    assert next(client.items(project.pool, [swapped])).data == before


def test_erased_items_do_not_come_back(new_project, client):
    project = new_project(choices_config("ab"), messages(3))
    link, (erased, skipped, kept) = Link(project, client), project.tasks
    annotation = project.annotate(project.admin, erased, chosen("a"))
    link.step()
    client.erase(project.pool, [erased, skipped])
    project.correct(project.admin, annotation, chosen("b"))
    project.annotate(project.admin, skipped, [], was_cancelled=True)
    project.annotate(project.admin, kept, chosen("b"))
    for each in (link, Link(project, client)):
        each.step()
        assert [item.id for item in client.items(project.pool)] == [str(kept)]
        assert history(client, project.pool) == {kept: [("admin", "b")]}


def test_a_second_annotation_and_a_reviewers_correction(new_project, people, client):
    project, one, two = new_project(choices_config("abc"), messages(3)), *people.values()
    link, (restored, superseded, reviewed) = Link(project, client), project.tasks
    firsts = [project.annotate(one, task, chosen("a")) for task in project.tasks]
    second, _ = (project.annotate(two, task, chosen("b")) for task in (restored, superseded))
    link.pull()
    project.delete(two, second)
    project.delete(one, firsts[1])
    client.settle(project.pool, {reviewed: "c"}, "reviewer")
    for each in (link, Link(project, client)):
        each.pull()
        assert history(client, project.pool) == {
            restored: [("one", "a"), ("two", "b"), ("two", None)],
            superseded: [("one", "a"), ("two", "b"), ("one", None)],
            reviewed: [("one", "a"), ("reviewer", "c")],
        }

    project.change(label_config=choices_config("abc").replace('"a"', '"alpha"'))
    client.change_classes(project.pool, rename={"a": "alpha"})
    assert Link(project, client).pull().labels == 0
    assert client.pool(project.pool).classes == ["alpha", "b", "c"]


def test_several_annotators_an_item_and_deletion_in_bulk(new_project, people, client):
    project = new_project(choices_config("abc", choice="multiple"), messages(2), maximum_annotations=2)
    link, (task, empty) = Link(project, client), project.tasks
    project.annotate(people["one"], task, chosen("c", "a"))
    project.annotate(people["two"], task, chosen("a"))
    project.annotate(people["two"], empty, [])
    link.pull()
    pool = client.pool(project.pool)
    assert (pool.task, pool.labels_per_item) == ("multilabel", 2)
    project.action("delete_tasks_annotations", selectedItems={"all": False, "included": [task]})
    link.pull()
    assert history(client, project.pool) == {
        task: [("one", ["a", "c"]), ("two", ["a"]), ("one", None), ("two", None)],
        empty: [("two", [])],
    }


def test_a_skipped_task_goes_to_the_next_annotator_and_retires(new_project, people, client):
    project = new_project(choices_config("ab"), messages(4))
    link = Link(project, client, max_skips=2)
    link.step()
    first = int(client.next(project.pool).data[0].id)
    for retired, user in enumerate(people.values()):
        assert project.next_task(user)["id"] == first
        project.annotate(user, first, [], was_cancelled=True)
        link.step()
        assert next(client.items(project.pool, [first])).retired == retired
    assert history(client, project.pool) == {}


def test_spans(new_project, client):
    config = """<View><Text name="shown" value="$message"/><Labels name="tag" toName="shown">
        <Label value="Person" alias="PER"/><Label value="Place" alias="LOC"/></Labels></View>"""
    project = new_project(config, [{"message": "Zoë went to Köln"}] * 3)
    good, beyond, shapeless = project.tasks
    spans = [part("labels", start=12, end=16, labels=["LOC"]), part("labels", start=0, end=3, labels=["PER"])]
    project.annotate(project.admin, good, spans)
    project.annotate(project.admin, beyond, [part("labels", start=0, end=99, labels=["PER"])])
    project.annotate(project.admin, shapeless, [part("labels", labels=["PER"])])
    link = Link(project, client)
    link.pull()
    label = [{"start": 0, "end": 3, "label": "PER"}, {"start": 12, "end": 16, "label": "LOC"}]
    assert history(client, project.pool) == {good: [("admin", label)]}
    assert client.pool(project.pool).classes == ["PER", "LOC"]
    assert len(link.warnings) == 2
    assert Link(project, client).pull().labels == 0


def test_rectangles_on_uploaded_images(new_project, client):
    config = """<View><Image name="shown" value="$picture"/>
        <RectangleLabels name="tag" toName="shown"><Label value="cell"/></RectangleLabels></View>"""
    others = ["https://images.example.com/a.png", "/data/upload/0/gone.png", "/data/upload/../../api/users/"]
    project = new_project(config, [{"picture": address} for address in others])
    picture = noise(0, (200, 100))
    ok(project.admin.post(f"{project.path}import", files={"file": ("a.png", saved(picture))}))
    task = project.tasks[-1] + 1
    upright = part("rectanglelabels", x=10, y=20, width=30, height=40, rectanglelabels=["cell"])
    turned = part("rectanglelabels", x=50, y=0, width=10, height=40, rotation=90, rectanglelabels=["cell"])
    project.annotate(project.admin, task, [upright, turned | {"original_width": 200, "original_height": 100}])
    link = Link(project, client)
    assert link.step() == 3

    *rest, uploaded = client.items(project.pool)
    assert decode_image(unpack_data_uri(uploaded.data["image"])).tobytes() == picture.tobytes()
    assert [item.data["image"] for item in rest] == [others[0], "", others[2]]
    assert f"Task {project.tasks[1]}:" in link.told()
    sides = [[box[side] for side in ("x", "y", "width", "height")] for box in uploaded.label]
    assert sides == [[10, 20, 30, 40], pytest.approx([30, 0, 20, 20])]
    assert Link(project, client).pull().labels == 0


def test_prelabels_are_never_given_for_the_holdout(new_project, people, client):
    project = new_project(choices_config("ab"), messages(14), show_collab_predictions=False)
    link = Link(project, client, prelabels=True, holdout_share=0.4, batch_size=10)
    link.pull()
    likeliest = {task: "ab"[task % 2] for task in project.tasks}
    items = [{"id": task, "probabilities": [0.2, 0.8] if task % 2 else [0.7, 0.3]} for task in project.tasks]
    client.update_pool(project.pool, strategy="margin")
    client.upload(project.pool, items)
    assert link.step() == 10
    shown = {}
    for _ in range(10):
        task = project.next_task(people["one"])
        shown[task["id"]] = task["predictions"][0]["result"]
        project.annotate(people["one"], task["id"], chosen("a"))
    link.step()
    assert "had run out" in link.told()
    arms = {int(label.id): label.origin.arm for label in client.labels(project.pool)}
    assert set(arms.values()) == {"active", "holdout"}
    assert shown == {task: [] if arm == "holdout" else chosen(likeliest[task]) for task, arm in arms.items()}


def test_settings_that_make_the_order_random_are_reported_and_undone(new_project, client):
    project = new_project(choices_config("ab"), messages(4))
    link = Link(project, client)
    link.step()
    assert link.step() is None
    assert not link.told()
    ours = [int(item.id) for item in client.next(project.pool, limit=4).data]

    def use_another_model():
        prediction = {"task": ours[-1], "model_version": "theirs", "result": chosen("a"), "score": 0}
        ok(project.admin.post("/api/predictions/", json=prediction))
        project.change(model_version="theirs")

    for spoil, cause in (
        (lambda: project.action("delete_tasks_predictions"), "were deleted"),
        (lambda: project.change(sampling="Uniform sampling"), "'Uniform sampling'"),
        (lambda: project.change(show_collab_predictions=False), "hidden"),
        (use_another_model, "'theirs'"),
    ):
        spoil()
        link.step()
        assert cause in link.told()
        first = project.next_task(project.admin)["id"]
        assert first == ours.pop(0)
        project.annotate(project.admin, first, chosen("a"))
        client.update_pool(project.pool, auto_select=False)
    assert "theirs" in project.get("model-versions/")


def test_a_sync_cut_short_after_any_write_loses_and_repeats_nothing(new_project, people, embedded, client):
    class LosesAnAnswer(httpx.HTTPTransport):
        """The first write that is new to the service is applied, and never answered."""

        seen = set()  # noqa: RUF012

        def handle_request(self, request):
            response = super().handle_request(request)
            write = (request.method, request.url.path, request.content)
            if request.method != "GET" and write not in self.seen:
                self.seen.add(write)
                response.close()
                raise httpx.ReadError("cut")
            return response

    def cuts_until_done():
        for cuts in range(20):
            with Client(embedded.url, "", retry_seconds=0, transport=LosesAnAnswer()) as flaky:
                try:
                    Link(project, flaky).pull()
                except Unreachable:
                    continue
            return cuts
        pytest.fail("The sync makes no headway.")

    project, one, two = new_project(choices_config("ab"), messages(2)), *people.values()
    twice, corrected = project.tasks
    _, annotation = (project.annotate(one, task, chosen("a")) for task in project.tasks)
    second = project.annotate(two, twice, chosen("b"))
    assert cuts_until_done() >= 4
    project.delete(two, second)
    project.correct(one, annotation, chosen("b"))
    assert cuts_until_done() >= 1
    assert history(client, project.pool) == {
        twice: [("one", "a"), ("two", "b"), ("two", None)],
        corrected: [("one", "a"), ("one", "b")],
    }


def test_a_personal_token_is_exchanged_again_when_its_access_ends(new_project, studio, people):
    project = new_project(choices_config("ab"), [])
    with closing(LabelStudio(studio.url, ok(people["two"].post("/api/token/"))["token"], project.id)) as api:
        assert api.project()[0]["id"] == project.id
        api._http.auth._header += "spoilt"
        assert api.project()[0]["id"] == project.id


def test_mistakes_are_named(new_project, studio, client):
    project, other = (new_project(choices_config("ab"), messages(1)) for _ in range(2))
    for url, token, number, cause in (
        (studio.url, "0" * 40, project.id, "refuses the token"),
        (studio.url, "a.b.c", project.id, "refuses the token"),
        (studio.url, studio.token, 10**6, "no project 1000000"),
        (studio.url.removeprefix("http://"), studio.token, project.id, "must look like"),
    ):
        with pytest.raises(LabelStudioError, match=cause), closing(LabelStudio(url, token, number)) as api:
            api.project()

    Link(project, client).pull()
    other.pool = project.pool
    with pytest.raises(LabelStudioError, match="not this project's"):
        Link(other, client).pull()
