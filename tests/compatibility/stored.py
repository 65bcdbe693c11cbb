"""A small installation that uses everything a release stores, and all that can be read back from it."""

import csv
import io

import numpy as np

from tests.goals.pools import GoalPool
from tests.support.api import ApiPool, blobs, npz, ok

# Jobs whose picks are fixed by their definitions, and so show that the stored numbers are read aright.
FIXED_JOBS = {"tickets": ("kcenter-greedy", "margin", "score"), "boxes": ("entropy",), "spans": ("entropy",)}


def fill(http):
    rng = np.random.default_rng(0)
    tickets = ApiPool(
        http, "tickets", classes=["a", "b", "c"], labels_per_item=2, stale_share=1000, max_skips=1
    )
    tickets.upload(
        [
            item
            | {"text": f"text {n} é", "metadata": {"shop": n % 2}, "score": n * 7 % 31, "cost": 1 + n % 3}
            for n, item in enumerate(blobs(30))
        ],
        embedding_space="first",
    )
    tickets.upload([{"id": f"i{n}"} for n in range(29)], "replace")
    tickets.run_job(strategy="random", batch_size=6, seed=0)
    first, second, third = tickets.take("first", 3)
    tickets.label({first: "a", second: "b"}, "first")
    tickets.label({first: "c", second: "b"}, "second")
    tickets.label({second: None}, "first")
    tickets.label({second: "b"}, "third")
    tickets.act("skip", "first", third)
    ok(tickets.post("/classes", {"rename": {"c": "d"}}))
    ok(tickets.post("/erasures", {"ids": ["i28"]}))
    ids = np.array([f"i{n}" for n in range(28)])
    ok(tickets.post("/snapshots", **npz(ids=ids, probabilities=rng.dirichlet([1, 1, 1], 28))))

    box = {"x": 0.1, "y": 0.1, "width": 0.5, "height": 0.5}
    boxes = ApiPool(http, "boxes", task="detection", classes=["a", "b"])
    boxes.upload(
        [i | {"boxes": [box | {"probabilities": [n / 11, 1 - n / 11]}] * n} for n, i in enumerate(blobs(5))]
    )
    boxes.label({"i1": [box | {"label": "a"}]})

    spans = ApiPool(http, "spans", task="tokens", classes=["name"])
    spans.upload([i | {"token_probabilities": rng.dirichlet([1, 1], 3).tolist()} for i in blobs(5)])
    spans.label({"i1": [{"start": 0, "end": 1, "label": "name"}]})

    regions = ApiPool(http, "regions", task="segmentation", classes=["a", "b"])
    grids = {
        "cell_probabilities": rng.dirichlet([1, 1], (3, 12, 12)),
        "cell_embeddings": rng.random((3, 12, 12, 2)),
    }
    ok(regions.post("/snapshots", **npz(ids=ids[:3], **grids)))
    regions.run_job(strategy="ri-pu", params={"share": 0.1})

    for task, label in (("multilabel", ["a", "b"]), ("regression", 1.5)):
        ApiPool(http, task, task=task).upload([item | {"label": label} for item in blobs(2)])

    held = ApiPool(http, "held", holdout_share=0.3, control_share=0.3, batch_size=12)
    held.upload(blobs(40))
    held.run_job()
    held.label({item: str(int(item[1:]) % 3) for item in held.take("first", 12)}, "first")
    ok(held.post("/suggestions", {"source": "rules", "suggestions": [{"id": "i39", "label": "0"}]}))

    finished = GoalPool(http, {"kind": "finish", "max_error": 0.1}, 300, name="finished")
    assert finished.work(limit=40)
    assert finished.machine_labels()

    table = ApiPool(http, "table")
    rows = "".join(f"r{n},{n % 7},{'xyz'[n % 3]},{'ab'[n % 3 == 0]}\n" for n in range(40))
    ok(table.post("/snapshots", content=f"id,size,kind,label\n{rows}", headers={"Content-Type": "text/csv"}))
    table.finish(ok(table.post("/models", {})))
    ok(http.post("/keys", json={"name": "tied", "scopes": ["annotate"], "annotator": "first"}))

    team = ApiPool(http, "team", classes=["a", "b"], experts=["expert"], guidelines="Choose a if in doubt.")
    team.upload(blobs(8))
    team.run_job(strategy="random")
    team.label({"i1": "a", "i2": "b"}, "first")
    team.label({"i1": "b"}, "expert")
    ok(team.post("/withdrawals", {"annotator": "first"}))
    skip = {"pool": "team", "annotator": "second", "ids": team.take("second", 1), "note": "It is neither."}
    ok(http.post("/queries/skip", json=skip))
    ok(team.post("/suggestions", {"source": "model", "suggestions": [{"id": "i3", "label": "no class"}]}))
    table.label({"r0": "a"})
    table.finish(ok(table.post("/models", {})))
    ok(http.post("/pools/table/models/1/promote"))


def read_back(http):
    found = {"/pools": ok(http.get("/pools"))["data"], "/jobs": ok(http.get("/jobs"))["data"]}
    paths = [f"/jobs/{job['id']}/results" for job in found["/jobs"]]
    for pool in found["/pools"]:
        paths += [f"/pools/{pool['name']}/{part}" for part in ("items", "labels", "labels/history")]
        paths.append(f"/queries/next?pool={pool['name']}&limit=100")
    found |= {path: ok(http.get(path))["data"] for path in paths}
    for name, strategies in FIXED_JOBS.items():
        pool = ApiPool(http, name)
        found |= {
            f"{name} {strategy}": pool.picks(strategy=strategy, batch_size=3) for strategy in strategies
        }
    if any(pool["name"] == "finished" for pool in found["/pools"]):
        found |= _outcomes(http)
    if any(pool["name"] == "team" for pool in found["/pools"]):
        paths = (
            "team/withdrawals",
            "team/suggestions?source=model",
            "team/items?state=skipped",
            "table/columns",
        )
        found |= {path: ok(http.get(f"/pools/{path}")) for path in paths}
    found["erased"] = ApiPool(http, "tickets").upload([{"id": "i28", "embedding": [0] * 8}])["erased"]
    return found


def _outcomes(http):
    rows = [{"id": kind, "data": {"size": 3, "kind": kind}} for kind in "xyz"]
    predicted = ok(http.post("/pools/table/predict", json={"items": rows}))
    return {
        "goal": ok(http.get("/pools/finished/goal")),
        "machine labels": http.get("/pools/finished/export?machine_labels=true").text,
        "models": [ok(http.get(f"/pools/{name}/models")) for name in ("finished", "table")],
        "predictions": [one["label"] for one in predicted["data"]],
        "keys": {key["name"]: key["annotator"] for key in ok(http.get("/keys"))["data"]},
    }


def within(new, old):
    """`new` without the fields that `old` did not have."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: within(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [within(*pair) for pair in zip(new, old, strict=True)]
    if isinstance(old, str) and old.startswith("id,label,"):
        return _export_within(new, old)
    return new


def _export_within(new, old):
    """A CSV export with the columns of `old`. Release 0.2.0 named an audit under `strategy`."""
    text, names = io.StringIO(), old.splitlines()[0].split(",")
    writer = csv.DictWriter(text, names, extrasaction="ignore")
    writer.writeheader()
    for row in csv.DictReader(io.StringIO(new)):
        moved = row["picked_by"] == "audit" and ",active,audit," in old
        writer.writerow(row | {"picked_by": "active", "strategy": "audit"} if moved else row)
    return text.getvalue()
