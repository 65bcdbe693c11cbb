"""Two annotators and a reviewer label, undo, skip and let leases lapse, beside a model of who owns what."""

from collections import defaultdict

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from nextpick_server.core.tables import leases
from tests.robustness.test_state_machine import QUICK
from tests.support.api import ApiPool, ok

IDS = "abc"
NAMES = ("first", "second")
ITEMS, ANNOTATORS, LABELS = map(st.sampled_from, (IDS, NAMES, "xy"))


class Team(RuleBasedStateMachine):
    def __init__(self, service, clients, quota):
        super().__init__()
        self.service, self.quota = service, quota
        self.pool = ApiPool(clients["admin"], classes=["x", "y"], strategy="random", max_skips=2)
        ok(self.pool.patch(labels_per_item=quota))
        self.pool.upload([{"id": item} for item in IDS])
        self.pool.run_job()
        self.unranked = False
        self.clients = clients
        self.votes, self.decisions = defaultdict(dict), {}
        self.holders, self.skips = defaultdict(set), defaultdict(set)

    def post(self, who, path, **body):
        return ok(self.clients[who].post(path, json=body))

    def act(self, who, verb, item):
        return self.post(who, f"/queries/{verb}", pool=self.pool.name, annotator=who, ids=[item])

    def send(self, who, item, label):
        # The keys are tied, so the request need not say whose label it means.
        self.post(who, f"{self.pool.path}/labels", labels=[{"id": item, "label": label}])

    def places(self, item):
        closed = item in self.decisions or len(self.skips[item]) == len(NAMES)
        return 0 if closed else max(0, self.quota - len(self.votes[item]))

    def may_have(self, who, item):
        room = len(self.holders[item] - {who}) < self.places(item)
        return room and who not in self.votes[item] and who not in self.skips[item]

    def settle(self, item):
        if not self.places(item):
            self.holders[item].clear()

    def take_back(self, who, item):
        if self.may_have(who, item):
            self.holders[item].add(who)

    @rule(who=ANNOTATORS)
    def poll(self, who):
        if self.unranked:
            self.pool.run_job()
            self.unranked = False
        query = {"pool": self.pool.name, "annotator": who, "limit": len(IDS)}
        got = {item["id"] for item in ok(self.clients[who].get("/queries/next", params=query))["data"]}
        assert got == {item for item in IDS if self.may_have(who, item)}
        for item in got:
            self.holders[item].add(who)

    @rule(who=ANNOTATORS, item=ITEMS, label=LABELS)
    def label(self, who, item, label):
        self.send(who, item, label)
        self.votes[item][who] = label
        self.holders[item].discard(who)
        self.settle(item)

    @rule(who=ANNOTATORS, item=ITEMS)
    def undo(self, who, item):
        self.send(who, item, None)
        if self.votes[item].pop(who, None):
            self.take_back(who, item)

    @rule(who=ANNOTATORS, item=ITEMS)
    def skip(self, who, item):
        self.act(who, "skip", item)
        self.skips[item].add(who)
        self.holders[item].discard(who)
        self.settle(item)

    @rule(who=ANNOTATORS, item=ITEMS)
    def undo_a_skip(self, who, item):
        assert self.act(who, "unskip", item)["unskipped"] == [item] * (who in self.skips[item])
        if who in self.skips[item]:
            self.skips[item].remove(who)
            self.take_back(who, item)
            self.unranked = True

    @rule(who=ANNOTATORS)
    def let_leases_lapse(self, who):
        with self.service.db.write() as conn:
            conn.execute(leases.update().where(leases.c.annotator == who).values(expires_at=0))
        for holders in self.holders.values():
            holders.discard(who)

    @rule(who=ANNOTATORS, item=ITEMS)
    def renew(self, who, item):
        if self.act(who, "renew", item)["renewed"]:
            assert self.may_have(who, item)
            self.holders[item].add(who)
        else:
            assert who not in self.holders[item]

    @rule(item=ITEMS, label=st.none() | LABELS)
    def decide_or_reopen(self, item, label):
        self.post("reviewer", f"{self.pool.path}/review", decisions=[{"id": item, "label": label}])
        if label:
            self.decisions[item] = label
            self.settle(item)
        elif self.decisions.pop(item, None):
            self.unranked = True

    @invariant()
    def every_label_stands_until_its_owner_ends_it(self):
        events = self.pool.get("/labels/history", limit=1000)["data"]
        standing = sorted((e["id"], e["annotator"], e["label"]) for e in events if e["current"])
        votes = [(item, who, label) for item in IDS for who, label in self.votes[item].items()]
        assert standing == sorted(votes + [(item, "reviewer", d) for item, d in self.decisions.items()])

        labels = self.pool.labels()
        for item in IDS:
            given = list(self.votes[item].values())
            # With one label an item, whoever came first keeps the place.
            possible = [self.decisions[item]] if item in self.decisions else given[: self.quota]
            assert labels.get(item) in (possible or [None])

    @invariant()
    def the_counts_agree(self):
        counts = self.pool.get()["counts"]
        assert counts["leased"] == sum(bool(holders) for holders in self.holders.values())
        assert counts["remaining"] == sum(self.places(item) > 0 for item in IDS)

    def teardown(self):
        listed = self.pool.get("/review", reason="disagreement")["result"]["items"]
        differ = {item for item in IDS if len(set(self.votes[item].values())) > 1}
        assert {item["id"] for item in listed} == differ - self.decisions.keys()


@pytest.mark.parametrize("quota", [1, 2])
def test_a_team_loses_no_label(start_service, postgres, request, quota):
    service = start_service(postgres, admin_key="a-key-for-the-tests")
    clients = {"admin": service.client()}
    for name, scope in (*((name, "annotate") for name in NAMES), ("reviewer", "write")):
        key = ok(clients["admin"].post("/keys", json={"name": name, "scopes": [scope], "annotator": name}))
        clients[name] = service.client(headers={"Authorization": f"Bearer {key['secret']}"})
    for client in clients.values():
        request.addfinalizer(client.close)
    run_state_machine_as_test(lambda: Team(service, clients, quota), settings=QUICK)
