import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook, WebhookVerificationError

from nextpick.schemas.pools import PoolIn
from nextpick.schemas.webhooks import WebhookIn
from nextpick_server.api.pools import service as pools
from nextpick_server.api.webhooks import delivery, service, targets
from nextpick_server.core import schema
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Invalid, NotFound
from nextpick_server.core.tables import jobs, webhook_messages
from nextpick_server.store import pools as pool_store
from nextpick_server.work import lifecycle
from nextpick_server.work.kinds import KINDS
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path, receiver):
    """With a pool whose webhook is the receiver. No API runs, so each test decides when messages go out."""
    sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path / 'db'}" if sqlite else request.getfixturevalue("postgres").new_database()
    with closing(Database(url)) as db:
        schema.migrate(db)
        with db.write() as conn:
            pools.put(conn, "p", PoolIn())
            service.put(conn, pool_store.get(conn, "p"), WebhookIn(**receiver.webhook), [receiver.host])
        yield db


def end_job(conn, state="failed", kind="select"):
    pool = pool_store.get(conn, "p", lock=True)
    job_id = KINDS[kind].enqueue(conn, pool)
    lifecycle.end(conn, pool, jobs.c.id == job_id, state, error="Ran out of ünïcödé.")
    return job_id


def announce(db):
    with db.write() as conn:
        return end_job(conn)


def status(db):
    with db.read() as conn:
        return service.get(conn, pool_store.get(conn, "p"))


def deliver_now(db, hosts):
    with db.write() as conn:
        conn.execute(webhook_messages.update().values(due_at=0))
    delivery.deliver_due(db, hosts)


def test_the_reference_library_accepts_the_signature_and_only_for_this_body(db, receiver):
    job_id = announce(db)
    delivery.deliver_due(db, [receiver.host])
    (sent,) = receiver.deliveries
    message = Webhook(receiver.secret).verify(sent.body, sent.headers)
    assert (message["type"], sent.path) == ("job.failed", f"/hook/{receiver.token}")
    assert message["data"].items() >= {"id": job_id, "pool": "p", "error": "Ran out of ünïcödé."}.items()
    with pytest.raises(WebhookVerificationError):
        Webhook(receiver.secret).verify(sent.body.replace(b"failed", b"passed"), sent.headers)
    assert (status(db).pending, status(db).delivered, status(db).last_error) == (0, 1, None)


def test_an_end_that_is_rolled_back_or_not_asked_for_makes_no_message(db, receiver):
    with db.write() as conn:
        with conn.begin_nested() as attempt:
            end_job(conn)
            attempt.rollback()
        service.put(
            conn, pool_store.get(conn, "p"), WebhookIn(**receiver.webhook, states=["failed"]), [receiver.host]
        )
        end_job(conn, "cancelled")
        end_job(conn, kind="report")
    assert status(db).pending == 0


def test_a_message_is_tried_again_later_under_the_same_id_and_at_last_given_up(db, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_SECONDS", (600, 600))
    receiver.answer = lambda _: (500, {})
    announce(db)
    for _ in range(2):
        delivery.deliver_due(db, [receiver.host])
    assert (len(receiver.deliveries), status(db).pending) == (1, 1)
    for _ in range(3):
        deliver_now(db, [receiver.host])
    assert len(receiver.deliveries) == 3
    assert len({sent.headers["webhook-id"] for sent in receiver.deliveries}) == 1
    assert (status(db).pending, status(db).delivered, status(db).abandoned) == (0, 0, 1)
    assert status(db).last_error == "The receiver answered 500."


def test_a_redirect_is_a_failure_and_a_mended_url_gets_the_waiting_message(db, receiver):
    with Receiver() as other:
        hosts = [receiver.host, other.host]
        receiver.answer = lambda _: (307, {"Location": other.url})
        announce(db)
        delivery.deliver_due(db, hosts)
        assert (other.deliveries, status(db).last_error) == ([], "The receiver answered 307.")
        with db.write() as conn:
            service.put(conn, pool_store.get(conn, "p"), WebhookIn(**other.webhook), hosts)
        deliver_now(db, hosts)
        (sent,) = other.deliveries
        assert Webhook(other.secret).verify(sent.body, sent.headers)


def test_a_host_taken_off_the_list_gets_nothing_more(db, receiver):
    announce(db)
    delivery.deliver_due(db, [])
    assert receiver.deliveries == []
    assert "NEXTPICK_WEBHOOK_HOSTS" in status(db).last_error


def test_a_silent_receiver_is_left_and_meanwhile_no_other_process_sends_the_message(
    db, receiver, monkeypatch
):
    monkeypatch.setattr(delivery, "RETRY_SECONDS", (600,))
    announce(db)
    receiver.answer = lambda _: (delivery.deliver_due(db, [receiver.host]), (204, {}))[1]
    delivery.deliver_due(db, [receiver.host])
    assert len(receiver.deliveries) == 1

    monkeypatch.setattr(delivery, "ANSWER_SECONDS", 0.2)
    released = threading.Event()
    receiver.answer = lambda _: (released.wait(), (204, {}))[1]
    announce(db)
    delivery.deliver_due(db, [receiver.host])
    released.set()
    assert (status(db).pending, status(db).last_error) == (
        1,
        "The receiver did not answer within 0.2 seconds.",
    )


def test_deleting_the_webhook_drops_what_waits(db, receiver):
    announce(db)
    with db.write() as conn:
        service.delete(conn, pool_store.get(conn, "p"))
        end_job(conn)
        assert conn.scalar(sa.select(sa.func.count()).select_from(webhook_messages)) == 0
    with pytest.raises(NotFound):
        status(db)


HOSTS = ["hooks.example", "other.example:8443", "tls.example:443", "[::1]:9000"]


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.example/a?b=c",
        "http://HOOKS.example:80/",
        "https://other.example:8443",
        "https://tls.example",
        "http://[::1]:9000/",
    ],
)
def test_listed_hosts_are_allowed(url):
    assert targets.allowed(url, HOSTS) == url


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://hooks.example:8443/", "host_not_allowed"),
        ("https://other.example/", "host_not_allowed"),
        ("http://tls.example/", "host_not_allowed"),
        ("https://sub.hooks.example/", "host_not_allowed"),
        ("https://hooks.example.invalid/", "host_not_allowed"),
        ("https://else.example/hooks.example", "host_not_allowed"),
        ("https://hooks.example:0/", "host_not_allowed"),
        ("https://hooks.example@else.example/", "invalid_request"),
        ("ftp://hooks.example/", "invalid_request"),
        ("hooks.example", "invalid_request"),
        ("https://hooks.example:port/", "invalid_request"),
        ("https://hooks.example/\0", "invalid_request"),
        ("https://xn--/", "invalid_request"),
        ("", "invalid_request"),
    ],
)
def test_other_urls_are_refused(url, code):
    with pytest.raises(Invalid) as refusal:
        targets.allowed(url, HOSTS)
    assert refusal.value.code == code
