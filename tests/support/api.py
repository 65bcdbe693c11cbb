"""A pool of a running service, over plain HTTP."""

import io
import uuid

import numpy as np


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def refused(response, status, code):
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()


def npz(**arrays):
    body = io.BytesIO()
    np.savez(body, **arrays)
    return {"content": body.getvalue(), "headers": {"Content-Type": "application/x-npz"}}


def blobs(count, classes=3, dimension=8, seed=0):
    """Items i0, i1, ... in far-apart blobs. Item n is in blob n modulo `classes`."""
    points = np.random.default_rng(seed).normal(size=(count, dimension))
    points[np.arange(count), np.arange(count) % classes] += 12
    return [{"id": f"i{n}", "embedding": point.tolist()} for n, point in enumerate(points)]


class ApiPool:
    """Jobs start only when asked for, unless `auto_select` is given."""

    def __init__(self, http, name=None, **settings):
        self.http, self.name = http, name or f"pool-{uuid.uuid4().hex[:10]}"
        self.path = f"/pools/{self.name}"
        ok(http.put(self.path, json={"auto_select": False} | settings))

    def get(self, path="", **query):
        return ok(self.http.get(self.path + path, params=query))

    def post(self, path, body=None, **options):
        return self.http.post(self.path + path, json=body, **options)

    def patch(self, **settings):
        return self.http.patch(self.path, json=settings)

    def send(self, items, mode="merge", **body):
        return self.post("/snapshots", {"items": items, **body}, params={"mode": mode})

    def upload(self, items, mode="merge", **body):
        return ok(self.send(items, mode, **body))

    def send_labels(self, labels, annotator=None):
        entries = [{"id": item, "label": label, "annotator": annotator} for item, label in labels.items()]
        return self.post("/labels", {"labels": entries})

    def label(self, labels, annotator=None):
        return ok(self.send_labels(labels, annotator))

    def labels(self):
        return {entry["id"]: entry["label"] for entry in self.get("/labels", limit=10_000)["data"]}

    def start_job(self, **request):
        return ok(self.http.post("/jobs", json={"pool": self.name} | request))

    def finish(self, job):
        for _ in range(5):
            job = ok(self.http.get(f"/jobs/{job['id']}", params={"wait": 60}))
            if job["state"] not in ("queued", "running"):
                return job
        raise TimeoutError(job)

    def run_job(self, **request):
        job = self.finish(self.start_job(**request))
        assert job["state"] == "succeeded", job["error"]
        return job

    def results(self, job):
        return ok(self.http.get(f"/jobs/{job['id']}/results"))["data"]

    def picks(self, **request):
        return [result["id"] for result in self.results(self.run_job(**request))]

    def next(self, annotator=None, limit=1, **query):
        query |= {"pool": self.name, "limit": limit} | ({"annotator": annotator} if annotator else {})
        return ok(self.http.get("/queries/next", params=query))

    def take(self, annotator=None, limit=1, **query):
        return [item["id"] for item in self.next(annotator, limit, **query)["data"]]

    def act(self, verb, annotator, *ids):
        return ok(
            self.http.post(f"/queries/{verb}", json={"pool": self.name, "annotator": annotator, "ids": ids})
        )
