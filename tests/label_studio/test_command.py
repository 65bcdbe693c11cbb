"""`nextpick label-studio sync`, as a process."""

import itertools
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.label_studio.relay import Relay
from tests.label_studio.studio import Link, choices_config, chosen, history
from tests.support.api import ok
from tests.support.deployment import clean_environment
from tests.support.servers import wait_until

pytestmark = pytest.mark.label_studio

QUESTIONS = {
    "card_arrival": ("my new card has not arrived", "when will my card be delivered", "I still have no card"),
    "exchange_rate": (
        "the exchange rate is wrong",
        "what rate do you use for euros",
        "is the dollar rate live",
    ),
    "pin_blocked": ("my PIN is blocked", "I typed a wrong PIN three times", "how do I unblock my PIN"),
    "refund": ("I want my money back", "the shop's refund is missing", "can I get a refund for this"),
}
OPENINGS = ("", "Hello, ", "Please help: ", "Quick question, ", "Sorry, but ", "Urgent! ", "Good morning, ")
INTENTS = {
    opening + question: intent
    for intent, questions in QUESTIONS.items()
    for opening, question in itertools.product(OPENINGS, questions)
}


def command(url, project, *flags):
    arguments = ["label-studio", "sync", "--url", url, "--project", project, *flags]
    return [sys.executable, "-m", "nextpick", *map(str, arguments)]


def environment(token, **settings):
    return clean_environment(**settings) | {"LABEL_STUDIO_API_KEY": token}


def run(arguments, variables, status=0):
    done = subprocess.run(arguments, env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.models
def test_three_rounds_with_two_annotators(studio, people, new_project, embedded, client):
    project = new_project(choices_config(QUESTIONS), [{"message": text} for text in INTENTS])
    arguments = command(studio.url, project.id, "--batch-size", 12)
    variables = environment(studio.token, url=embedded.url)
    expected, annotations, jobs = {}, [], set()

    def sync():
        assert "random" not in run(arguments, variables)
        assert history(client, project.pool) == expected

    def change(task, who, label):
        expected.setdefault(task, []).append((who, label))

    sync()
    pool = client.pool(project.pool)
    assert (pool.classes, pool.counts.items) == (list(QUESTIONS), len(INTENTS))
    assert pool.embedding_space.name == "sentence-transformers/all-MiniLM-L6-v2"
    for _ in range(3):
        ours = client.next(project.pool, limit=100).data
        jobs.add(client.pool(project.pool).ranking.job)
        earlier, served = annotations[:], []
        for _ in range(4):
            # Both have a task open at once.
            for who, task in [(who, project.next_task(user)) for who, user in people.items()]:
                assert task["predictions"][0]["result"] == []
                intent = INTENTS[task["data"]["message"]]
                annotations.append(
                    (task["id"], who, project.annotate(people[who], task["id"], chosen(intent)))
                )
                change(task["id"], who, intent)
                served.append(task["id"])
        assert served == [int(item.id) for item in ours[:8]]
        assert served != sorted(served)
        if earlier:
            task, who, annotation = earlier[-1]
            other = next(intent for intent in QUESTIONS if intent != expected[task][-1][1])
            project.correct(people[who], annotation, chosen(other))
            change(task, who, other)
            task, who, annotation = earlier[-2]
            project.delete(people[who], annotation)
            change(task, who, None)
        sync()
    sync()
    assert len(jobs) == 3
    assert sum(map(len, expected.values())) == 3 * 8 + 2 * 2
    assert {int(label.id): label.label for label in client.labels(project.pool)} == {
        task: events[-1][1] for task, events in expected.items() if events[-1][1]
    }
    assert not any("random" in warning for job in jobs for warning in client.job(job).warnings)
    assert list(project.get("model-versions/")) == [project.get()["model_version"]]


def test_watching_tops_up_and_outlasts_an_outage_of_either_side(
    studio, people, new_project, embedded, client
):
    project, one = new_project(choices_config("ab"), [{"message": n} for n in range(30)]), people["one"]
    personal = ok(one.post("/api/token/"))["token"]
    log, expected = studio.folder / "watch.log", {}

    def label(count):
        for _ in range(count):
            task = project.next_task(one)
            assert task["predictions"], "a task outside our order was served"
            project.annotate(one, task["id"], chosen("a"))
            expected[task["id"]] = [("one", "a")]

    def topped_up():
        ranked = {int(item.id) for item in client.next(project.pool, limit=100).data}
        version = project.get()["model_version"]
        found = ok(project.admin.get("/api/predictions/", params={"project": project.id}))
        return len(ranked) == 4 and ranked == {p["task"] for p in found if p["model_version"] == version}

    with Relay(studio.url) as to_studio, Relay(embedded.url) as to_service, log.open("w") as errors:
        flags = ("--watch", "--interval", 0.3, "--strategy", "random", "--batch-size", 4)
        watcher = subprocess.Popen(
            command(to_studio.url, project.id, *flags, "--service", to_service.url),
            env=environment(personal),
            stderr=errors,
        )
        try:
            wait_until(lambda: "in our order" in log.read_text() or watcher.poll(), "the first order")
            for relay, name in ((None, ""), (to_studio, "from Label Studio"), (to_service, to_service.url)):
                if relay:
                    relay.up = False
                    wait_until(lambda name=name: name in log.read_text(), "the outage to be noticed")
                # A watcher that is up ranks again at half a batch, and a third label could use up a new pick.
                label(3 if relay else 2)
                to_studio.up = to_service.up = True
                wait_until(
                    lambda: history(client, project.pool) == expected and topped_up(), "the next order"
                )
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait(60) == 0, log.read_text()
        finally:
            watcher.kill()
            watcher.wait()
    assert history(client, project.pool) == expected
    assert len(expected) == 8


def test_one_command_needs_no_running_service(studio, new_project, tmp_path):
    project = new_project(choices_config("ab"), [{"message": n} for n in range(5)])
    arguments = command(f"{studio.url}/projects/{project.id}/data?tab=1", project.id, "--strategy", "random")
    said = run([*arguments, "--data-dir", tmp_path], environment(studio.token))
    assert "serves 5 tasks in our order" in said
    assert '"logger"' not in said
    assert project.next_task(project.admin)["predictions"]


def test_a_project_works_towards_a_goal_and_is_handed_back(studio, new_project, embedded, client):
    truth = [chosen("ab"[n % 2]) for n in range(80)]
    guesses = [[{"result": result, "model_version": "theirs"}] for result in truth]
    tasks = [{"data": {"message": n}, "predictions": guess} for n, guess in enumerate(guesses)]
    for task, result in zip(tasks[:50], truth, strict=False):
        task["annotations"] = [{"result": result}]
    project = new_project(choices_config("ab"), tasks)
    link = Link(project, client, strategy="auto", embedder=None, batch_size=10)
    link.pull()
    vectors = np.eye(2)[np.arange(80) % 2] + np.random.default_rng(0).normal(0, 0.05, (80, 2))
    client.upload_arrays(project.pool, project.tasks, embeddings=vectors)
    arguments = command(studio.url, project.id, "--goal", "finish", "--max-error", 0.2)
    variables, shown = environment(studio.token, url=embedded.url), {}
    assert "Goal finish: working" in run(arguments, variables)
    while ours := client.next(project.pool, limit=10, wait=60).data:
        link.step()
        for _ in ours:
            task = project.next_task(project.admin)
            shown[task["id"]] = task["predictions"][0]["result"]
            project.annotate(project.admin, task["id"], truth[task["data"]["message"]])
        link.pull()
    said = run(arguments, variables)
    assert "Goal finish: reached" in said
    assert "--machine-labels" in said
    second_opinions = [shown.pop(task) for task in shown.keys() - project.tasks]
    assert second_opinions == [[]] * len(second_opinions), "they are blind"
    assert client.goal(project.pool).machine_labels == 30 - len(shown) > 0
    origins = {int(label.id): label.origin for label in client.labels(project.pool)}
    audited = {task for task in shown if origins[task].strategy == "audit"}
    assert audited
    assert shown == {task: [] if task in audited else truth[task - project.tasks[0]] for task in shown}
    assert project.get("model-versions/") == {"theirs": 80}
    assert project.get()["model_version"] == "theirs"
