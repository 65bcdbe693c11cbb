"""Keys tied to an annotator, and the routes that hand keys out."""

import pytest

from nextpick import Client
from tests.support.api import ApiPool, ok, refused
from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """It starts with no key, and is closed by the first invitation."""
    with Deployment(tmp_path_factory.mktemp("invitations")) as deployment, deployment.client() as http:
        for first in ({"scopes": ["annotate"], "annotator": "A"}, {"scopes": ["admin"], "pools": ["one"]}):
            refused(http.post("/keys", json={"name": "first"} | first), 409, "admin_key_first")
        assert ok(http.get("/keys"))["data"] == []
        deployment.headers = bearer(ok(http.post("/keys", json={"name": "lead", "scopes": ["admin"]})))
        refused(http.get("/pools"), 401, "key_required")
        yield deployment


def bearer(key):
    return {"Authorization": f"Bearer {key['secret']}"}


def invite(http, name="A", **fields):
    return http.post("/keys", json={"name": name, "scopes": ["annotate"], "annotator": name} | fields)


def test_a_tied_key_acts_only_as_its_annotator(service, http):
    pool = ApiPool(http)
    pool.upload([{"id": "i0"}, {"id": "i1"}])
    made = service.run("keys", "create", "phone", "--scope", "annotate", "--annotator", "A")
    with service.client(headers=bearer({"secret": made.stdout.strip()})) as tied:
        assert ok(tied.get("/keys/current"))["annotator"] == "A"
        lease = {"pool": pool.name, "annotator": "B"}
        refused(tied.get("/queries/next", params=lease), 403, "wrong_annotator")
        for verb in ("skip", "unskip", "release", "renew"):
            refused(tied.post(f"/queries/{verb}", json=lease | {"ids": ["i0"]}), 403, "wrong_annotator")

        def send(**entry):
            return tied.post(f"{pool.path}/labels", json={"labels": [entry], "own_only": False})

        refused(send(id="i0", label="x", annotator="B"), 403, "wrong_annotator")
        pool.label({"i1": "y"}, "B")
        for item in ("i0", "i1"):
            ok(send(id=item, label="x"))
        assert [label["annotators"] for label in pool.get("/labels")["data"]] == [["A"], ["B", "A"]]
        ok(pool.post("/review", {"decisions": [{"id": "i0", "label": "z"}]}))
        for item in ("i0", "i1"):
            assert ok(send(id=item, label=None))["recorded"] == 1
    assert pool.labels() == {"i0": "z", "i1": "y"}


def test_a_tied_reviewer_decides_under_their_own_name(service, http):
    pool = ApiPool(http)
    pool.upload([{"id": "i0"}])
    decisions = {"decisions": [{"id": "i0", "label": "x"}]}
    with service.client(headers=bearer(ok(invite(http, "R", scopes=["write"])))) as tied:
        refused(tied.post(f"{pool.path}/review", json=decisions | {"reviewer": "S"}), 403, "wrong_annotator")
        ok(tied.post(f"{pool.path}/review", json=decisions))
    assert pool.get("/labels")["data"][0]["annotators"] == ["R"]
    refused(invite(http, scopes=["admin"]), 422, "invalid_request")


def test_an_invitation_is_listed_without_its_secret_and_can_be_revoked(service, http):
    request = {"json": {"name": "once", "scopes": ["read"]}, "headers": {"Idempotency-Key": "once"}}
    key = ok(http.post("/keys", **request))
    assert key["id"] in refused(http.post("/keys", **request), 409, "key_already_made")["detail"]
    ok(http.get("/pools", headers=bearer(key)))
    ok(http.delete(f"/keys/{key['id']}"))
    refused(http.get("/pools", headers=bearer(key)), 401, "invalid_key")
    listing = http.get("/keys")
    [listed] = [entry for entry in ok(listing)["data"] if entry["name"] == "once"]
    assert listed["revoked_at"]
    stored = b"".join(file.read_bytes() for file in (service.folder / "data").glob("nextpick.db*"))
    assert key["secret"].encode() not in listing.content + stored
    refused(http.delete(f"/keys/{ok(http.get('/keys/current'))['id']}"), 409, "own_key")


def test_the_admin_of_one_pool_reaches_no_further(service, http):
    outside = ok(invite(http, "O", pools=["mine", "theirs"]))
    limited = ok(invite(http, "limited", scopes=["admin"], annotator=None, pools=["mine"]))
    with service.client(headers=bearer(limited)) as admin:
        for pools in (None, ["mine", "theirs"]):
            refused(invite(admin, pools=pools), 403, "wrong_pool")
        inside = ok(invite(admin, "I", pools=["mine"]))
        assert [key["id"] for key in ok(admin.get("/keys"))["data"]] == [limited["id"], inside["id"]]
        refused(admin.delete(f"/keys/{outside['id']}"), 404, "key_not_found")


def test_the_client_invites_and_revokes(service):
    with Client(service.url, service.headers["Authorization"].split()[1]) as admin:
        key = admin.create_key("tablet", ["annotate"], pools=["tickets"], annotator="C")
        with Client(service.url, key.secret) as invited:
            assert (invited.current_key().id, invited.current_key().annotator) == (key.id, "C")
        admin.revoke_key(key.id)
        assert admin.keys()[-1].revoked_at


def test_an_annotate_key_is_tied_unless_its_maker_says_otherwise(service, http):
    def tied_to(name, scopes, **more):
        return ok(http.post("/keys", json={"name": name, "scopes": scopes} | more))["annotator"]

    assert (tied_to("D", ["annotate"]), tied_to("E", ["read", "annotate"])) == ("D", "E")
    assert tied_to("platform", ["annotate"], annotator=None) is tied_to("script", ["write"]) is None
    with Client(service.url, service.headers["Authorization"].split()[1]) as admin:
        assert admin.create_key("F", ["annotate"]).annotator == "F"
        assert admin.create_key("G", ["annotate"], any_annotator=True).annotator is None


def test_inviting_a_name_twice_needs_a_word(service, http):
    first = ok(invite(http, "twice", pools=["one"]))
    for pools in (None, ["one", "two"]):
        assert refused(invite(http, "twice", pools=pools), 409, "annotator_taken")["annotator"] == "twice"
    ok(invite(http, "twice", pools=["two"]))
    ok(http.delete(f"/keys/{first['id']}"))
    ok(invite(http, "twice", pools=["one"]))
    ok(invite(http, "twice", pools=["one"], same_person=True))


def test_a_deleted_pools_keys_do_not_open_its_namesake(http):
    pool, other = ApiPool(http), ApiPool(http)
    only = bearer(ok(invite(http, "only", pools=[pool.name])))
    both = bearer(ok(invite(http, "both", pools=[pool.name, other.name])))
    ok(http.delete(pool.path))
    ApiPool(http, pool.name)
    refused(http.get("/queries/next", params={"pool": pool.name}, headers=only), 401, "invalid_key")
    refused(http.get("/queries/next", params={"pool": pool.name}, headers=both), 403, "wrong_pool")
    ok(http.get("/queries/next", params={"pool": other.name}, headers=both))


@pytest.mark.parametrize(
    "header", ["X-Forwarded-Prefix", "X-Forwarded-Host", "Forwarded", "X-Real-IP", "Via"]
)
def test_without_a_key_a_proxys_request_is_foreign(embedded, http, header):
    with embedded.client() as keyless:
        refused(keyless.get("/pools", headers={header: "/nextpick"}), 403, "local_only")
    ok(http.get("/pools", headers={header: "/nextpick"}))
