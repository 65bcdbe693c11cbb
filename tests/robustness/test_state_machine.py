"""Compares snapshots, labels and leases with a model that fits on a page."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.api import ApiPool, ok, refused

RUNS = int(os.environ.get("FUZZ_EXAMPLES", "8"))
QUICK = settings(
    max_examples=RUNS,
    stateful_step_count=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
MAX_SKIPS = 2
ITEMS = st.sampled_from("abcdef")
LABELS = st.sampled_from(["x", "y", None])
ANNOTATORS = st.sampled_from(["first", "second", "third"])


class Service(RuleBasedStateMachine):
    def __init__(self, http):
        super().__init__()
        self.pool = ApiPool(http, classes=["x", "y"], strategy="random", max_skips=MAX_SKIPS)
        self.version, self.texts, self.present = 0, {}, set()
        self.labels, self.ever_labelled, self.erased = {}, set(), set()
        self.holder, self.skips, self.ranked = {}, set(), set()

    def open_items(self):
        retired = {item for item in self.texts if sum(i == item for i, _ in self.skips) >= MAX_SKIPS}
        return self.present - self.labels.keys() - retired

    def settle(self):
        self.ranked &= self.open_items()
        self.holder = {item: name for item, name in self.holder.items() if item in self.ranked}

    @initialize()
    def start_with_a_ranking(self):
        self.snapshot(dict.fromkeys("abcd"), "merge", broken=False)
        self.run_job()

    @rule(
        given=st.dictionaries(ITEMS, LABELS, min_size=1),
        mode=st.sampled_from(["merge", "replace"]),
        broken=st.booleans(),
    )
    def snapshot(self, given, mode, broken):
        text = f"version {self.version + 1}"
        items = [
            {"id": i, "embedding": [ord(i), 1], "text": text, "label": label} for i, label in given.items()
        ]
        if broken:
            refused(self.pool.send([*items, items[0]], mode), 422, "repeated_item")
            return
        self.version += 1
        assert self.pool.upload(items, mode)["version"] == self.version
        sent = given.keys() - self.erased
        self.present = sent if mode == "replace" else self.present | sent
        self.texts |= dict.fromkeys(sent, text)
        self.labels |= {item: given[item] for item in sent - self.ever_labelled if given[item]}
        self.ever_labelled |= self.labels.keys()
        self.settle()

    @rule(given=st.dictionaries(ITEMS, LABELS, min_size=1, max_size=2), annotator=ANNOTATORS)
    def label(self, given, annotator):
        if given.keys() - self.texts.keys():
            refused(self.pool.send_labels(given, annotator), 422, "unknown_item")
            return
        entries = [{"id": item, "label": label, "annotator": annotator} for item, label in given.items()]
        ok(self.pool.post("/labels", {"labels": entries, "own_only": False}))
        self.labels = {item: label for item, label in (self.labels | given).items() if label}
        self.ever_labelled |= self.labels.keys()
        self.holder = {i: name for i, name in self.holder.items() if not (i in given and name == annotator)}
        self.settle()

    @rule()
    def run_job(self):
        picks = set(self.pool.picks())
        skipped = {item for item, _ in self.skips} & self.ranked
        assert picks == self.open_items() - self.holder.keys() - skipped
        self.ranked = self.open_items()

    @rule(annotator=ANNOTATORS, limit=st.integers(1, 3))
    def poll(self, annotator, limit):
        held = {item for item, name in self.holder.items() if name == annotator}
        free = {item for item in self.ranked - self.holder.keys() if (item, annotator) not in self.skips}
        got = self.pool.take(annotator, limit)
        assert len(got) == len(set(got)) == min(limit, len(held | free))
        assert set(got[: len(held)]) <= held
        assert set(got[len(held) :]) <= free
        self.holder |= dict.fromkeys(got, annotator)

    @rule(verb=st.sampled_from(["skip", "release", "renew"]), annotator=ANNOTATORS, item=ITEMS)
    def act(self, verb, annotator, item):
        if item not in self.texts:
            return
        answer, holds = self.pool.act(verb, annotator, item), self.holder.get(item) == annotator
        if verb == "skip":
            self.skips.add((item, annotator))
        else:
            assert answer["released" if verb == "release" else "renewed"] == [item] * holds
        if holds and verb != "renew":
            del self.holder[item]
        self.settle()

    @rule(item=ITEMS)
    def erase(self, item):
        known = self.texts.pop(item, None) is not None
        assert ok(self.pool.post("/erasures", {"ids": [item]}))["erased"] == known
        self.version += known
        self.erased.add(item)
        self.present -= {item}
        self.labels.pop(item, None)
        self.settle()

    @invariant()
    def agrees_with_the_model(self):
        assert self.pool.get()["counts"] == {
            "items": len(self.present),
            "labelled": len(self.labels),
            "leased": len(self.holder),
            "remaining": len(self.open_items()),
            "machine_labelled": 0,
        }
        stored = {
            i["id"]: (i["data"]["text"], i["in_pool"], i["label"]) for i in self.pool.get("/items")["data"]
        }
        assert stored == {i: (text, i in self.present, self.labels.get(i)) for i, text in self.texts.items()}


def test_the_service_follows_the_model(http):
    run_state_machine_as_test(lambda: Service(http), settings=QUICK)
