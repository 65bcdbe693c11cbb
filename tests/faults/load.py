"""Uploaders, annotators and readers that keep working through the faults, and note all they are told."""

import random
import threading
import time
import traceback
from contextlib import suppress
from datetime import datetime

from tests.faults.journal import Caller, GaveUp, Lease, PoolJournal, Sent

ANNOTATORS = 50
LEASE_SECONDS = 12
CLASSES = ["a", "b", "c"]
STAMPED = [f"s{number}" for number in range(90)]
"""Every snapshot rewrites some of these, so that a reader can tell which snapshots it sees."""
STAMP_SCALE = 1000
REFERENCE = {"pool": "reference", "strategy": "kcenter-greedy", "batch_size": 10, "seed": 1}
"""On a pool that never changes, so it must always pick the same items."""
_QUOTAS = {"single": 1, "double": 2}
_REPLACED = "replaced"


def _vector(rng, size=8):
    return [round(rng.gauss(0, 1), 3) for _ in range(size)]


class Load:
    def __init__(self, rig, journal, seed):
        self.rig, self.journal, self._seed = rig, journal, seed
        self.stopping = threading.Event()
        self.hurry = threading.Event()
        """While it is set the uploaders do not pause."""
        self._threads = []

    def caller(self):
        return Caller(self.rig.service, self.journal)

    def __enter__(self):
        caller, rng = self.caller(), random.Random(self._seed)
        common = {"classes": CLASSES, "lease_seconds": LEASE_SECONDS, "strategy": "random"}
        settings = {name: {"labels_per_item": quota, "batch_size": 120} for name, quota in _QUOTAS.items()}
        settings[_REPLACED] = {"strategy": "score", "batch_size": len(STAMPED)}
        for name, own in (settings | {"reference": {"auto_select": False}}).items():
            caller.insist("PUT", f"/pools/{name}", json=common | own)
            caller.insist("PUT", f"/pools/{name}/webhook", json=self.rig.receiver.webhook)
        items = [{"id": f"r{number}", "embedding": _vector(rng, 32)} for number in range(1500)]
        caller.insist("POST", "/pools/reference/snapshots", json={"items": items})
        for name in settings:
            pool = self.journal.pools[name] = PoolJournal(name, _QUOTAS.get(name, 1))
            self._upload(caller, rng, pool)
            self._start(f"uploader-{name}", self._upload, pool, 5, self.hurry)
            self._start(f"reader-{name}", self._read, pool, 2, self.stopping)
        for name in _QUOTAS:
            caller.get("/queries/next", pool=name, wait=60)
        for number in range(ANNOTATORS):
            pool = self.journal.pools[list(_QUOTAS)[number % 2]]
            self._start(f"annotator-{number}", self._annotate, pool, 8, self.stopping)
        return self

    def __exit__(self, failure, *_):
        self.stopping.set()
        self.hurry.set()
        for thread in self._threads if failure is None else ():
            thread.join()

    def _start(self, name, step, pool, mean_pause, wake):
        caller, rng = self.caller(), random.Random(f"{self._seed} {name}")

        def work():
            try:
                while not self.stopping.is_set():
                    with suppress(GaveUp):
                        step(caller, rng, pool)
                    wake.wait(rng.uniform(0, 2 * mean_pause))
            except Exception:
                self.journal.require(False, "harness", traceback.format_exc())

        self._threads.append(threading.Thread(target=work, name=name, daemon=True))
        self._threads[-1].start()

    def _upload(self, caller, rng, pool):
        number = len(pool.snapshots) + 1
        mode = rng.choice(["merge", "replace"]) if pool.name == _REPLACED else "merge"
        sent = Sent(number, rng.sample(STAMPED, len(STAMPED) // 2), mode)
        items = [
            {"id": item, "metadata": {"stamp": number}, "score": number * STAMP_SCALE + position}
            for position, item in enumerate(sent.ids)
        ]
        short = pool.name != _REPLACED and len(pool.stock) - len(pool.labels) / pool.quota < 600
        stock = [f"i{number}-{position}" for position in range(300 if short else 0)]
        items = [item | {"embedding": _vector(rng)} for item in items + [{"id": item} for item in stock]]
        # An upload that is given up leaves its remains to the next. Never two in a row, so that the next
        # one's version tells whether it was applied.
        abandon = (
            number > 1 and pool.snapshots[-1].version and not self.stopping.is_set() and rng.random() < 0.7
        )
        path, body = f"/pools/{pool.name}/snapshots", {"items": items}
        if rng.random() < 0.5:
            path, body = self._send_parts(caller, pool, items)
        pool.snapshots.append(sent)
        send = caller.once if abandon and not stock else caller.insist
        if (answer := send("POST", path, json=body, params={"mode": mode})) is not None:
            sent.version = pool.acknowledged = answer["version"]
            pool.stock.update(stock)

    def _send_parts(self, caller, pool, items):
        uploads = f"/pools/{pool.name}/uploads"
        upload = caller.insist("POST", uploads)["id"]
        for part in range(3):
            caller.insist("PUT", f"{uploads}/{upload}/parts/{part + 1}", json={"items": items[part::3]})
        return f"{uploads}/{upload}/commit", {"parts": 3}

    def finish_uploads(self):
        """One last snapshot for each pool, which is insisted on."""
        for pool in self.journal.pools.values():
            caller, rng = self.caller(), random.Random(self._seed)
            self._upload(caller, rng, pool)
            self._read(caller, rng, pool)

    def _read(self, caller, rng, pool):
        acknowledged = pool.acknowledged
        items = caller.get(f"/pools/{pool.name}/items", id=STAMPED, limit=len(STAMPED))["data"]
        stamps = {item["id"]: (item["metadata"] or {}).get("stamp") for item in items if item["in_pool"]}
        pool.sightings.append((acknowledged, stamps))

    def _annotate(self, caller, rng, pool):
        name = threading.current_thread().name
        held = {}
        for item in caller.get("/queries/next", pool=pool.name, annotator=name, limit=2)["data"]:
            expires = datetime.fromisoformat(item["lease_expires_at"]).timestamp()
            lease = Lease(name, expires - LEASE_SECONDS, expires)
            held[item["id"]] = pool.leases[item["id"]].setdefault((name, expires), lease)
        if not held:
            return
        # The other item stays held through the pause, in which its lease may lapse.
        item, choice = next(iter(held)), rng.random()
        held[item].given_up = min(held[item].given_up, time.time())
        if choice < 0.8:
            label = rng.choice(CLASSES)
            body = {"labels": [{"id": item, "label": label, "annotator": name}]}
            caller.insist("POST", f"/pools/{pool.name}/labels", json=body)
            pool.labels.append((item, name, label, time.time()))
        else:
            verb = "skip" if choice < 0.85 else "release"
            caller.insist(
                "POST", f"/queries/{verb}", json={"pool": pool.name, "annotator": name, "ids": [item]}
            )
