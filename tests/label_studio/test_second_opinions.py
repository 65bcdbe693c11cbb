import pytest

from tests.label_studio.studio import Link, choices_config, chosen, history, messages
from tests.people.offers import offer

pytestmark = pytest.mark.label_studio


def test_a_second_opinion_is_asked_through_a_copy_that_leaves_nothing_behind(new_project, client, embedded):
    project = new_project(choices_config("ab"), messages(3))
    link, first = Link(project, client, auto_select=False, goal={"kind": "finish"}), project.tasks[0]
    project.annotate(project.admin, first, chosen("a"))
    link.pull()
    for label in "ab":
        link = Link(project, client)
        offer(embedded, project.pool, str(first), again=True)
        link.pull()
        assert link.sync.push() == 1
        copy = project.next_task(project.admin)
        assert (copy["data"]["message"], copy["annotations"]) == ("message 0", [])
        project.annotate(project.admin, copy["id"], chosen(label))
        assert vars(link.pull()) == {"items": 0, "removed": 0, "labels": 1}
    assert vars(Link(project, client).pull()) == {"items": 0, "removed": 0, "labels": 0}
    assert [label for _, label in history(client, project.pool)[first]] == ["a", "a", "b"]
    assert project.get()["task_number"] == 3


def test_withdrawn_labels_are_not_sent_again(new_project, client):
    project = new_project(choices_config("ab"), messages(2))
    project.annotate(project.admin, project.tasks[0], chosen("a"))
    Link(project, client).pull()
    client.withdraw(project.pool, client.annotators(project.pool).data[0].name)
    assert (Link(project, client).pull().labels, list(client.labels(project.pool))) == (0, [])
