"""The way to Postgres: stuck proxies, a pooler, the forms of its URL, and a pool that is held for long."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from nextpick_server.core.db import UNAVAILABLE, Database
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.deployment import Deployment
from tests.support.middlemen import PgBouncer, Relay
from tests.support.servers import NotInstalled, wait_until

QUICK = 0.3


@pytest.fixture
def relay(postgres):
    with closing(Relay(postgres)) as relay:
        yield relay


def test_the_api_and_a_worker_get_over_silent_connections_and_still_stop(tmp_path, relay):
    settings = {"database_silence_seconds": 1, "shutdown_seconds": 1}
    with Deployment(tmp_path, relay, **settings) as service, service.client(timeout=40) as http:
        pool = ApiPool(http)
        pool.upload(blobs(6))
        pool.run_job(strategy="random")
        assert relay.silence()
        wait_until(lambda: pool.send_labels({"i0": "a"}).is_success, "a label", 60)
        ok(http.get("/readyz"))
        assert len(pool.picks(strategy="random")) == 5
        assert "it has been silent" in service.log.read_text()

        relay.passes_new = False
        relay.silence()
        refused(http.get("/readyz"), 503, "database_unavailable")
        for process in (service.api, *service.workers):
            process.terminate()
        assert [process.wait(60) for process in (service.api, *service.workers)] == [0, 0]


def test_a_slow_statement_is_waited_for_but_not_once_its_connection_is_silent(relay):
    def run():
        with db.write() as conn:
            conn.exec_driver_sql(f"SELECT pg_sleep({6 * QUICK})")
            relay.silence()
            with pytest.raises(UNAVAILABLE, match="silent"):
                conn.exec_driver_sql("SELECT 1")
            raise LookupError

    with closing(Database(relay.new_database(), QUICK)) as db:
        with pytest.raises(LookupError):
            run()
        with db.read() as conn:
            assert conn.exec_driver_sql("SELECT 1").scalar() == 1


def test_a_statement_that_never_ends_is_given_up(postgres, monkeypatch):
    monkeypatch.setattr("nextpick_server.core.postgres.STATEMENT_SECONDS", QUICK)
    with (
        closing(Database(postgres.url())) as db,
        pytest.raises(UNAVAILABLE, match="has run for"),
        db.read() as conn,
    ):
        conn.exec_driver_sql("SELECT pg_sleep(20)")


def test_a_pool_that_is_held_for_long_holds_up_no_other(start_service, postgres):
    service = start_service(postgres, worker=False)
    with (
        service.client() as http,
        service.client(timeout=10) as hurried,
        ThreadPoolExecutor(60) as threads,
        psycopg.connect(service.database_url, autocommit=True) as watcher,
        psycopg.connect(service.database_url) as renamer,
    ):
        busy, other = ApiPool(http), ApiPool(hurried)
        for pool in (busy, other):
            pool.upload(blobs(20))
        renamer.execute("SELECT 1 FROM pools WHERE name = %s FOR UPDATE", [busy.name])
        waiting = [threads.submit(busy.label, {f"i{n}": "a"}) for n in range(20)]
        waiting += [threads.submit(busy.act, "renew", "a", f"i{n}") for n in range(20)]
        waiting += [threads.submit(busy.upload, blobs(n + 1)) for n in range(10)]
        blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait_until(lambda: watcher.execute(blocked).fetchone()[0] >= 4, "requests to wait")
        time.sleep(QUICK)
        ok(hurried.get("/readyz"))
        other.label({"i0": "a"})
        other.upload(blobs(21))
        assert ok(hurried.get(busy.path))["counts"]["labelled"] == 0
        renamer.rollback()
        for request in waiting:
            request.result()
        assert busy.get()["counts"]["labelled"] == 20


def test_pgbouncer_in_transaction_mode(start_service, postgres, unavailable):
    try:
        pooler = PgBouncer(postgres, sessions=3)
    except NotInstalled as missing:
        unavailable(str(missing))
    with closing(pooler):
        service = start_service(pooler, worker=False)
        with service.client() as http, ThreadPoolExecutor(8) as threads:
            pool = ApiPool(http)
            pool.upload(blobs(60))
            list(threads.map(lambda n: (pool.label({f"i{n}": "a"}), pool.get("/labels")), range(60)))
            assert len(pool.labels()) == 60
        neighbours = [psycopg.connect(service.database_url) for _ in range(3)]
        for neighbour in neighbours:
            assert neighbour.execute("SHOW enable_seqscan").fetchone() == ("on",)
        for neighbour in neighbours:
            neighbour.close()


def test_a_direct_connection_prepares_its_statements(postgres):
    with closing(Database(postgres.url())) as db:
        for _ in range(10):
            with db.read() as conn:
                prepared = conn.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()
                assert conn.exec_driver_sql("SHOW transaction_isolation").scalar() == "repeatable read"
                assert conn.exec_driver_sql("SHOW enable_seqscan").scalar() == "off"
    assert prepared


@pytest.mark.parametrize(("query", "seconds"), [("", "2"), ("?connect_timeout=30", "30")])
def test_the_urls_own_connect_timeout(postgres, query, seconds):
    with closing(Database(postgres.url() + query)) as db, db.read() as conn:
        assert conn.connection.driver_connection.info.get_parameters()["connect_timeout"] == seconds


def test_a_url_with_several_hosts(postgres):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{down.getsockname()[1]},127.0.0.1:{postgres.port}"
        url = f"postgresql://nextpick:a,b@{hosts}/postgres?target_session_attrs=read-write"
        with closing(Database(url)) as db, db.read() as conn:
            assert conn.exec_driver_sql("SHOW port").scalar() == str(postgres.port)
