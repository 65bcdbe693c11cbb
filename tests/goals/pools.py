"""A pool whose true labels are known, and annotators who do nothing but poll and label."""

import csv
import io
import time

import numpy as np

from tests.support.api import ApiPool, ok


def overlapping(count, classes=3, gap=3.2, seed=0):
    """Vectors and classes. About one item in thirty lies among those of another class."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=count)
    vectors = rng.normal(size=(count, 8)).astype(np.float32)
    vectors[np.arange(count), truth] += gap
    return vectors, truth


class GoalPool(ApiPool):
    def __init__(self, http, goal, count=600, **settings):
        defaults = {"auto_select": True, "batch_size": 40, "classes": ["c0", "c1", "c2"]}
        super().__init__(http, goal=goal, **defaults | settings)
        self.truth = {}
        if count:
            self.add(count)

    def add(self, count):
        start = len(self.truth)
        vectors, classes = overlapping(count, seed=start)
        ids = [f"i{start + n}" for n in range(count)]
        self.truth |= {item: f"c{index}" for item, index in zip(ids, classes, strict=True)}
        self.upload([{"id": item, "embedding": v.tolist()} for item, v in zip(ids, vectors, strict=True)])

    def work(self, annotators=("ann",), limit=20, until=lambda: False, skips=lambda item: False):
        """All hold items at the same time. True once each has been told that the goal is reached."""
        deadline = time.monotonic() + 300
        while not until():
            answers = {name: self.next(name, limit, wait=30) for name in annotators}
            if all(answer["goal_reached"] for answer in answers.values()):
                assert {(a["reason"], len(a["data"])) for a in answers.values()} == {("exhausted", 0)}
                return True
            assert time.monotonic() < deadline, (answers, self.goal())
            for name, answer in answers.items():
                assert answer["reason"] not in ("failed", "needs_job"), (answer, self.goal())
                ids = [item["id"] for item in answer["data"]]
                if skipped := list(filter(skips, ids)):
                    self.act("skip", name, *skipped)
                if labels := {item: self.truth[item] for item in ids if item not in skipped}:
                    self.label(labels, name)
        return False

    def goal(self):
        return self.get("/goal", wait=60)

    def exported(self, **query):
        answer = self.http.get(f"{self.path}/export", params=query)
        assert answer.is_success, answer.text
        return {row["id"]: row for row in csv.DictReader(io.StringIO(answer.text))}

    def machine_labels(self):
        rows = self.exported(machine_labels=True)
        return {item: row["label"] for item, row in rows.items() if row["source"] == "machine"}

    def revoke(self):
        return ok(self.http.delete(f"{self.path}/machine-labels"))["revoked"]
