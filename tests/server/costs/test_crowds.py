"""Requests that share a transaction get what they would have got one after another, at little cost."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpick.schemas.labels import LabelsIn
from nextpick.schemas.queries import NextQuery
from nextpick_server.api.labels import intake
from nextpick_server.api.queries import polls
from nextpick_server.app import housekeeping
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.keys import Caller
from nextpick_server.web import watch
from nextpick_server.work import auto_select
from tests.server.costs.conftest import statements
from tests.support.api import ApiPool, blobs, ok
from tests.support.servers import wait_until


def post(item, label, annotator, receipt=None, **options):
    body = LabelsIn(labels=[{"id": item, "label": label, "annotator": annotator}], **options)
    return intake.Post(body, Caller(annotator, f"key of {annotator}"), receipt)


def outcome(answer):
    return getattr(answer, "code", None) or (answer.recorded, answer.overruled)


def history(pool):
    events = pool.get("/labels/history", limit=10_000)["data"]
    fields = ("id", "label", "annotator", "key_name", "current")
    return sorted((tuple(event[name] for name in fields) for event in events), key=lambda event: event[0])


@pytest.mark.parametrize("quota", [1, 2])
def test_a_batch_does_what_its_requests_do_one_by_one(service, ranked, quota):
    rng, db = random.Random(quota), service.db
    together, apart = (ranked(25, labels_per_item=quota, classes=["x", "y"]) for _ in range(2))
    for step in range(8):
        names = rng.choices("abcdef", k=7)
        asked = [NextQuery(pool="any", annotator=name, limit=rng.randint(1, 3)) for name in names]
        dealt = [[offer.id for offer in one.offers] for one in polls.serve(db, together.name, asked)]
        assert dealt == [[offer.id for offer in polls.serve(db, apart.name, [q])[0].offers] for q in asked]
        for pool in (together, apart):
            pool.act("skip", names[0], *dealt[0][:1])
        given = [
            (item, rng.choice(["x", "x", "y", None, "unknown"]), rng.choice([name, name, "a"]))
            for name, items in zip(names[1:], dealt[1:], strict=True)
            for item in [*items[:1], rng.choice(["0", "1", "none"])]
        ]
        shared = intake.add_all(db, together.name, [post(*one, own_only=step > 3) for one in given])
        alone = [intake.add_all(db, apart.name, [post(*one, own_only=step > 3)])[0] for one in given]
        assert [outcome(answer)[0] for answer in shared] == [outcome(answer)[0] for answer in alone]
        assert (together.labels(), together.get()["counts"]) == (apart.labels(), apart.get()["counts"])
    assert history(together) == history(apart)
    assert len(history(together)) > 20


def test_twins_in_one_batch_write_once_and_a_reused_key_is_refused_alone(service, ranked):
    pool = ranked(4)
    first, other = Receipt(pool.name, "one body"), Receipt(pool.name, "another body")
    twins = [post("0", "x", "a", first), post("0", "y", "a"), post("0", "x", "a", first)]
    assert [answer.recorded for answer in intake.add_all(service.db, pool.name, twins)] == [1, 1, 1]
    answers = intake.add_all(service.db, pool.name, [post("1", "x", "a"), post("2", "x", "a", other)])
    assert list(map(outcome, answers)) == [(1, []), "idempotency_key_reused"]
    assert (pool.labels(), len(history(pool))) == ({"0": "y", "1": "x"}, 3)


def test_a_hundred_requests_take_no_more_statements_than_one(service, ranked):
    pool, counts = ranked(120), []
    polls.serve(service.db, pool.name, [NextQuery(pool="any", annotator="first")])
    for names in (["a"], [f"b{n}" for n in range(100)]):
        with statements(service) as seen:
            served = polls.serve(service.db, pool.name, [NextQuery(pool="any", annotator=n) for n in names])
            given = [post(one.offers[0].id, "x", name) for one, name in zip(served, names, strict=True)]
            intake.add_all(service.db, pool.name, given)
        counts.append(len(seen))
    # The second may renew the notices that polls share.
    assert 10 < counts[1] <= counts[0] + 1 <= 25
    assert pool.get()["counts"] == {
        "items": 120,
        "labelled": 101,
        "leased": 1,
        "machine_labelled": 0,
        "remaining": 19,
    }


def test_waiting_polls_share_one_look_and_all_get_their_items(service, new_pool, monkeypatch):
    parked, lookers, wait, look = set(), [], watch.Watch.wait, watch.Watch._look

    async def counted_wait(self, *arguments):
        parked.add(asyncio.current_task())
        await wait(self, *arguments)

    def counted_look(self, *arguments):
        lookers.append(self)
        return look(self, *arguments)

    monkeypatch.setattr(watch, "_ROLL_CALL_SECONDS", 600)
    monkeypatch.setattr(watch.Watch, "wait", counted_wait)
    monkeypatch.setattr(watch.Watch, "_look", counted_look)
    pool = new_pool(embedder=None, strategy="score")
    pool.upload([{"id": n, "score": n} for n in range(60)])
    pool.start_job()
    with ThreadPoolExecutor(60) as threads, statements(service) as seen:
        waiting = [threads.submit(pool.take, f"a{n}", wait=100) for n in range(60)]

        def all_wait():
            assert not any(poll.done() for poll in waiting)
            return len(parked) == 60

        wait_until(all_wait, "the polls to wait")
        seen.clear()
        wait_until(lambda: sum("FROM pools" in statement for statement in seen) >= 3, "three looks")
        assert "leases.annotator" not in str(seen)
        assert len(lookers) == 1
        service.run_jobs()
        assert len({item for poll in waiting for item in poll.result()}) == 60


def test_long_data_comes_whole(service, new_pool):
    pool, text = new_pool(embedder=None), "é" * 50_000
    pool.upload([{"id": 0, "score": 1, "data": {"text": text}}, {"id": 1, "score": 0, "metadata": {"a": 1}}])
    pool.start_job(strategy="score")
    service.run_jobs()
    found = [(item["data"], item["metadata"]) for item in pool.next("a", 2)["data"]]
    assert found == [({"text": text}, None), (None, {"a": 1})]


def test_items_that_trickle_in_start_few_jobs_and_the_last_is_still_ranked(service, http, monkeypatch):
    pool = ApiPool(http, auto_select=True, strategy="random")
    items = blobs(22)

    def trickle(some):
        for item in some:
            pool.upload([item])
            service.run_jobs()

    def jobs():
        return len(ok(http.get("/jobs", params={"pool": pool.name}))["data"])

    trickle(items[:20])
    assert jobs() == auto_select.TRICKLE_JOBS
    assert pool.next(min_version=20)["reason"] == "computing"
    service.run_jobs()
    assert len(pool.take(limit=30)) == 20
    trickle(items[20:])
    monkeypatch.setattr(auto_select, "TRICKLE_JOBS", 100)
    housekeeping.tidy(service.db, service.settings)
    service.run_jobs()
    assert (pool.get()["ranking"]["depth"], jobs()) == (22, 7)


def test_a_crowd_that_labels_during_a_job_gets_a_longer_ranking(service, new_pool):
    pool = new_pool(embedder=None, strategy="random", batch_size=20, auto_select=True)
    pool.upload([{"id": n} for n in range(500)])
    service.run_jobs()
    held = {f"a{number}": pool.take(f"a{number}") for number in range(20)}
    for annotator, items in held.items():
        pool.label(dict.fromkeys(items, "x"), annotator)
    service.run_jobs()
    assert 40 < pool.get()["ranking"]["depth"] <= 80


def test_a_label_does_not_scan_a_pool_that_the_statistics_do_not_know(start_service, postgres):
    def blocks():
        with own.db.write() as conn:
            read = "SELECT sum(pg_stat_get_xact_blocks_fetched(relid)) FROM pg_stat_user_tables"
            before = conn.exec_driver_sql(read).scalar()
            intake.add(conn, new.name, post("15000", "x", "a"))
            return conn.exec_driver_sql(read).scalar() - before

    own = start_service(postgres, worker=False)
    with own.client() as http:
        old, new = ApiPool(http, embedder=None), ApiPool(http, embedder=None)
        old.upload([{"id": n} for n in range(20_000)])
        with own.db.write() as conn:
            conn.exec_driver_sql("ALTER TABLE items SET (autovacuum_enabled = off); ANALYZE")
        new.upload([{"id": n} for n in range(20_000)])
    assert blocks() < 60
