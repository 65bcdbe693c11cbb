"""Walks every route of the OpenAPI description with every kind of key."""

import pytest
import sqlalchemy as sa

from nextpick_server.core.db import Database
from nextpick_server.core.tables import api_keys
from nextpick_server.store import keys
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.deployment import Deployment
from tests.support.openapi import example_pool, operations

ADMIN_KEY = "an-admin-key-for-the-tests"
PUBLIC = {"GET /healthz", "GET /readyz"}
INCLUDES = {
    "read": {"read"},
    "annotate": {"annotate"},
    "write": {"read", "annotate", "write"},
    "admin": {"read", "annotate", "write", "admin"},
}
# Any other GET needs read, and anything else write.
NEEDS_ONE_OF = {
    "GET /keys/current": {"read", "annotate"},
    "GET /pools": {"read", "annotate"},
    "GET /pools/{pool}": {"read", "annotate"},
    "GET /strategies": {"read", "annotate"},
    "GET /queries/next": {"read", "annotate"},
    "POST /pools/{pool}/predict": {"read"},
    "POST /queries/skip": {"annotate"},
    "POST /queries/unskip": {"annotate"},
    "GET /pools/{pool}/classes/renames": {"read", "annotate"},
    "GET /keys": {"admin"},
    "POST /keys": {"admin"},
    "DELETE /keys/{key_id}": {"admin"},
    "POST /queries/release": {"annotate"},
    "POST /queries/renew": {"annotate"},
    "POST /pools/{pool}/labels": {"annotate"},
    "POST /pools/{pool}/erasures": {"admin"},
    "DELETE /pools/{pool}": {"admin"},
}
ACROSS_POOLS = {
    f"GET /{path}"
    for path in ("pools", "jobs", "timings", "metrics", "workers", "strategies", "keys", "keys/current")
}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("locked"), admin_key=ADMIN_KEY, log_level="debug") as deployment:
        yield deployment


@pytest.fixture(scope="module")
def admin(locked):
    with locked.client() as http:
        yield http


@pytest.fixture(scope="module")
def guarded(admin):
    return {name: operation for name, operation in operations(admin).items() if name not in PUBLIC}


def new_key(deployment, scope, pools=None):
    with Database(deployment.database_url).write() as conn:
        return keys.create(conn, scope, [scope], pools)


def holding(deployment, secret):
    return deployment.client(headers={"Authorization": f"Bearer {secret}"} if secret else {})


def test_no_key_a_wrong_key_and_a_revoked_key_get_nothing(locked, admin, guarded):
    ids = example_pool(admin, guarded)
    revoked = locked.run("keys", "create", "leaving", "--scope", "admin").stdout.strip()
    with holding(locked, revoked) as http:
        ok(http.get("/pools"))
    key_id = revoked.split("_")[1]
    listing = locked.run("keys", "list").stdout
    assert key_id in listing
    assert revoked not in listing
    locked.run("keys", "revoke", key_id).check_returncode()
    for secret, code in ((None, "key_required"), ("np_wrong", "invalid_key"), (revoked, "invalid_key")):
        with holding(locked, secret) as http:
            for operation in guarded.values():
                answer = http.request(**operation.request(**ids))
                refused(answer, 401, code)
                assert answer.headers["WWW-Authenticate"] == "Bearer"
            assert all(http.get(name.split()[1]).is_success for name in PUBLIC)
    assert not any(secret in locked.log.read_text() for secret in (revoked, ADMIN_KEY, "np_wrong"))


@pytest.mark.parametrize("scope", INCLUDES)
def test_a_scope_opens_its_routes_and_no_other(locked, admin, guarded, scope):
    ids = example_pool(admin, guarded)
    with holding(locked, new_key(locked, scope)) as http:
        for name, operation in guarded.items():
            needed = NEEDS_ONE_OF.get(name, {"read" if operation.method == "GET" else "write"})
            answer = http.request(**operation.request(**ids))
            if needed & INCLUDES[scope]:
                assert answer.status_code not in (401, 403), name
            else:
                assert (answer.status_code, answer.json().get("code")) == (403, "missing_scope"), name


def test_a_reader_may_preview_but_not_lease(locked, admin, guarded):
    example_pool(admin, guarded)
    with holding(locked, new_key(locked, "read")) as http:
        refused(http.get("/queries/next?pool=tickets&annotator=a"), 403, "missing_scope")


def test_a_key_for_another_pool_sees_nothing_of_this_one(locked, admin, guarded):
    ids = example_pool(admin, guarded)
    with holding(locked, new_key(locked, "admin", ["mine"])) as http:
        mine = ApiPool(http, "mine")
        mine.upload(blobs(5))
        mine.run_job(strategy="kmeans-pp")
        for name, operation in guarded.items():
            answer = http.request(**operation.request(**ids))
            if name in ACROSS_POOLS:
                assert answer.is_success, name
                assert not any(trace in answer.text for trace in ("tickets", ids["id"])), name
            else:
                assert answer.json().get("code") in ("wrong_pool", "job_not_found", "key_not_found"), name
        for path in ("/jobs", "/timings"):
            refused(http.get(path, params={"pool": "tickets"}), 403, "wrong_pool")
        assert {timing["strategy"] for timing in ok(http.get("/timings"))["data"]} == {"kmeans-pp"}
        assert 'pool="mine"' in http.get("/metrics").text
    assert 'pool="tickets"' in admin.get("/metrics").text


def test_only_a_digest_of_a_key_is_stored(locked):
    secret = new_key(locked, "read")
    with Database(locked.database_url).read() as conn:
        stored = str(conn.execute(sa.select(api_keys)).all())
    assert keys.digest(secret) in stored
    assert secret.split("_", 2)[2] not in stored


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Origin": "https://elsewhere.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_keys_only_the_local_user_is_served(embedded, headers):
    with embedded.client() as http:
        refused(http.get("/pools", headers=headers), 403, "local_only")
        ok(http.get("/pools", headers={"Origin": embedded.url}))


def test_without_keys_the_service_listens_only_on_loopback(embedded):
    refusal = embedded.run("serve", "--host", "0.0.0.0", "--port", 0)
    assert refusal.returncode == 1
    assert "nextpick keys create" in refusal.stderr
