"""A running service with pools of one size, and the ways to call it. Everything is made at its first use."""

import pickle
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright
from sklearn.linear_model import LogisticRegression

import nextpick
from benchmarks.wide.inputs import CLASSES, Inputs
from nextpick.client.errors import NextpickError
from nextpick_server.core.sql import slices
from tests.support.deployment import Deployment

Work = Callable[[], Any]
_MEDIA_TYPES = {".csv": "text/csv", ".jsonl": "application/x-ndjson", ".npz": "application/x-npz"}


class Bench(Inputs):
    def __init__(self, size: int, stack: ExitStack, service: Deployment) -> None:
        super().__init__(size, service.folder / str(size))
        self.folder.mkdir()
        self.service, self._stack = service, stack
        self.client = stack.enter_context(nextpick.Client(service.url, timeout=900))
        self.http = stack.enter_context(service.client(timeout=900))
        self.known = self.truth[: self.labelled]
        self._answers = dict(zip(self.ids, self.truth.tolist(), strict=True))

    def new_pool(self, **settings: Any) -> str:
        defaults = {"auto_select": False, "embedder": None}
        return self.client.put_pool(uuid.uuid4().hex, **defaults | settings).name

    def await_jobs(self) -> None:
        """Those that the service has started by itself must not count towards other work."""
        for state in ("queued", "running"):
            for job in self.client.jobs(state=state):
                with suppress(NextpickError):
                    self.client.wait(job)

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{uuid.uuid4().hex}{suffix}"

    def label(self, pool: str, ids: list[str], annotator: str = "first") -> None:
        for some in slices(ids):
            self.client.add_labels(pool, {item: self._answers[item] for item in some}, annotator)

    def _of_texts(self, frame: Any, **arrays: Any) -> str:
        data, metadata = (frame[names].to_dict("records") for names in (["text"], ["shop", "year"]))
        pool = self.new_pool(classes=CLASSES, holdout_share=0.2)
        self.client.upload_arrays(pool, frame["id"], data=data, metadata=metadata, **arrays)
        return pool

    @cached_property
    def pool(self) -> str:
        """Short texts with vectors, the first of them labelled, and a ranking."""
        pool = self._of_texts(self.texts, embeddings=self.vectors)
        self.label(pool, self.ids[: self.labelled])
        self.client.select(pool, batch_size=200)
        return pool

    @cached_property
    def text_pool(self) -> str:
        return self._of_texts(self.texts)

    @cached_property
    def labelled_pool(self) -> str:
        self.label(self.text_pool, self.ids)
        return self.text_pool

    @cached_property
    def document_pool(self) -> str:
        return self._of_texts(self.documents)

    @cached_property
    def table_pool(self) -> str:
        self.client.upload_file(pool := self.new_pool(), self.file("finished.csv"))
        return pool

    @cached_property
    def trained_pool(self) -> str:
        if next(self.client.models(self.pool), None) is None:
            self.client.train(self.pool)
        return self.pool

    @cached_property
    def exported(self) -> Path:
        return self.client.export_model(self.trained_pool, self.folder / "model")

    @cached_property
    def linear(self) -> LogisticRegression:
        return LogisticRegression(C=10).fit(self.vectors[: self.labelled], self.known)

    @cached_property
    def pickled(self) -> Path:
        (path := self.folder / "model.pickle").write_bytes(pickle.dumps(self.linear))
        return path

    @cached_property
    def learner(self) -> Any:
        made = nextpick.Learner(self.vectors, labels=dict(enumerate(self.known)), folder=self.folder / "own")
        self._stack.enter_context(made).next(10)
        return made

    @cached_property
    def backup(self) -> Path:
        self.learner.save(folder := self.folder / "saved")
        return folder / "nextpick.db"

    def learner_round(self) -> Work:
        learner = self.learner
        return lambda: learner.teach({int(row): self.truth[row] for row in np.array(learner.next(10))})

    def answer(self, pool: str) -> None:
        self.label(pool, [item.id for item in self.client.next(pool, "first").data])

    def post(self, name: str) -> Work:
        path, pool = self.file(name), self.new_pool()
        body = {"content": path.read_bytes(), "headers": {"Content-Type": _MEDIA_TYPES[path.suffix]}}
        return lambda: self.http.post(f"/pools/{pool}/snapshots", **body).raise_for_status()

    def get(self, pool: str, path: str, **query: Any) -> Work:
        return lambda: self.http.get(f"/pools/{pool}/{path}", params=query).raise_for_status()

    def python(self, *arguments: Any) -> Work:
        """A new interpreter."""
        environment = self.service.environment | {"NEXTPICK_URL": self.service.url}
        command = [sys.executable, *map(str, arguments)]

        def run() -> None:
            done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=self.folder)
            if done.returncode:
                raise RuntimeError(done.stderr)

        return run

    def command(self, words: str, *arguments: Any) -> Work:
        return self.python("-m", "nextpick", *words.split(), *arguments)

    @cached_property
    def tab(self) -> Page:
        playwright = self._stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(reduced_motion="reduce")
        page.add_init_script("""try { localStorage.setItem("nextpick.annotator", '"first"') } catch {}""")
        page.set_default_timeout(300_000)
        return page

    def visit(self, address: str, shows: str) -> Work:
        """From a blank tab until it shows that element, and nothing is loading."""
        tab = self.tab
        done = "shows => document.querySelector(shows) && !document.querySelector('.loading')"

        def load() -> None:
            tab.goto(f"{self.service.url}/{address}", wait_until="commit")
            tab.wait_for_function(done, arg=shows)
            tab.goto("about:blank")

        return load
