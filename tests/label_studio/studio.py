"""A real Label Studio, and people who use it through the calls that its own pages make."""

import os
import re
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from nextpick.connectors.label_studio.api import LabelStudio
from nextpick.connectors.label_studio.sync import Options, Sync
from tests.support.api import ok
from tests.support.servers import free_port, wait_until

ROOT = Path(__file__).parents[2]
HOME = Path(os.environ.get("LABEL_STUDIO_HOME") or ROOT / ".label-studio")


class Studio:
    def __init__(self, folder):
        port, self.folder = free_port(), folder
        self.url = f"http://127.0.0.1:{port}"
        with (folder / "log").open("w") as log:
            command = [ROOT / "scripts/label-studio.sh", "start", str(port), folder]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait(self):
        wait_until(self._answers, "Label Studio", 600)
        self.token = (self.folder / "token").read_text().strip()
        self.admin = self._session(self.token)

    def close(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        return False

    def _session(self, token=None):
        headers = {"Authorization": f"Token {token}"} if token else {}
        options = {"timeout": 120, "trust_env": False, "follow_redirects": True}
        return httpx.Client(base_url=self.url, headers=headers, **options)

    def sign_up(self, email):
        with self._session() as browser:
            csrf = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/user/signup/").text)[1]
            form = {"email": email, "password": secrets.token_hex(12), "csrfmiddlewaretoken": csrf}
            browser.post("/user/signup/", data=form, follow_redirects=False)
            return self._session(ok(browser.get("/api/current-user/token"))["token"])


class Project:
    def __init__(self, studio, config, tasks, **settings):
        self.studio, self.admin = studio, studio.admin
        body = {"title": secrets.token_hex(4), "label_config": config, **settings}
        self.id = ok(self.admin.post("/api/projects/", json=body))["id"]
        self.path, self.pool = f"/api/projects/{self.id}/", f"label-studio-{self.id}"
        self.tasks = self.add(tasks) if tasks else []

    def add(self, tasks):
        answer = self.admin.post(f"{self.path}import", params={"return_task_ids": True}, json=tasks)
        return sorted(ok(answer)["task_ids"])

    def get(self, path=""):
        return ok(self.admin.get(self.path + path))

    def change(self, **settings):
        ok(self.admin.patch(self.path, json=settings))

    def action(self, name, user=None, **body):
        query = {"id": name, "project": self.id}
        return ok((user or self.admin).post("/api/dm/actions/", params=query, json=body))

    def next_task(self, user):
        """What the button "Label All Tasks" gets."""
        return self.action("next_task", user)

    def annotate(self, user, task, result, **more):
        return ok(user.post(f"/api/tasks/{task}/annotations/", json={"result": result, **more}))["id"]

    def correct(self, user, annotation, result):
        ok(user.patch(f"/api/annotations/{annotation}/", json={"result": result}))

    def delete(self, user, annotation):
        ok(user.delete(f"/api/annotations/{annotation}/"))


class Link:
    def __init__(self, project, client, prelabels=False, **settings):
        self.client, self.pool, self.warnings = client, project.pool, []
        self.studio = LabelStudio(project.studio.url, project.studio.token, project.id)
        options = Options(project.pool, prelabels=prelabels, settings={"strategy": "random"} | settings)
        self.sync = Sync(self.studio, client, options, self.warnings.append)
        self.pull = self.sync.pull

    def step(self):
        self.pull()
        while (job := next(self.client.jobs(pool=self.pool, kind="select"), None)) and not job.ended:
            self.client.wait(job)
        return self.sync.push()

    def told(self):
        said = " ".join(self.warnings)
        self.warnings.clear()
        return said


def messages(count):
    return [{"message": f"message {n}"} for n in range(count)]


def choices_config(classes, shown='<Text name="shown" value="$message"/>', choice="single"):
    options = "".join(f'<Choice value="{name}"/>' for name in classes)
    return f'<View>{shown}<Choices name="tag" toName="shown" choice="{choice}">{options}</Choices></View>'


def part(kind, **value):
    return {"from_name": "tag", "to_name": "shown", "type": kind, "value": value}


def chosen(*names):
    return [part("choices", choices=list(names))]


def history(client, pool):
    """Each task's events in order, as (the annotator's short name, label)."""
    events = {}
    for event in client.label_history(pool):
        who = event.annotator.removeprefix("label-studio:").partition("@")[0]
        events.setdefault(int(event.id), []).append((who, event.label))
    return events
