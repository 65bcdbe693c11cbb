"""An operator's slips end in a message, not in a traceback or a service that fails later."""

import pytest

from nextpick_server.core.errors import NotFound, SetupError
from tests.deploy.commands import nextpick


def test_an_unknown_option_in_the_url(postgres, tmp_path):
    with pytest.raises(SetupError, match='invalid connection option "ssl"'):
        nextpick("migrate", folder=tmp_path, url=f"{postgres.url()}?ssl=true")


def test_a_user_who_does_not_own_the_database(postgres, tmp_path):
    postgres.administer("CREATE USER guest")
    url = postgres.new_database()
    nextpick("migrate", folder=tmp_path, url=url)
    for command in (["migrate"], ["keys", "list"]):
        with pytest.raises(SetupError, match=r"permission denied.*owns the database"):
            nextpick(*command, folder=tmp_path, url=url.replace("nextpick@", "guest@"))


def test_an_encoding_that_cannot_hold_every_text(postgres, tmp_path):
    for encoding in ("latin1", "sql_ascii"):
        postgres.administer(f"CREATE DATABASE {encoding} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    with pytest.raises(SetupError, match="LATIN1"):
        nextpick("migrate", folder=tmp_path, url=postgres.url("latin1"))
    assert "up to date" in nextpick("migrate", folder=tmp_path, url=postgres.url("sql_ascii"))


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "nextpick.db").write_text("Something else altogether.")
    with pytest.raises(SetupError, match="not a database"):
        nextpick("migrate", folder=tmp_path)


@pytest.mark.parametrize("command", ["keys list", "keys revoke 1", "backup monday.db"])
def test_the_wrong_folder_is_named_and_not_made(command, tmp_path):
    with pytest.raises(SetupError, match=r"no embedded database at .*typo"):
        nextpick(*command.split(), folder=tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_a_key_for_pools_that_cannot_exist(tmp_path):
    output = nextpick("keys", "create", "a", "--scope", "read", "--pool", "tickets,mail", folder=tmp_path)
    assert "Repeat the flag" in output
    assert "np_" not in output


@pytest.mark.parametrize(
    ("arguments", "flag"), [(["a", "--scope", "root"], "--scope"), (["a\tb", "--scope", "read"], "NAME")]
)
def test_a_keys_fault_is_named_by_its_flag(tmp_path, arguments, flag):
    assert f"Invalid value for {flag}" in nextpick("keys", "create", *arguments, folder=tmp_path)


def test_a_key_is_revoked_by_itself_and_not_shown(tmp_path):
    key, note = nextpick("keys", "create", "a", "--scope", "read", folder=tmp_path).splitlines()
    assert str(tmp_path / "nextpick.db") in note
    secret = key.split("_", 2)[2]
    assert secret not in nextpick("keys", "revoke", key, folder=tmp_path)
    assert "revoked" in nextpick("keys", "list", folder=tmp_path)
    with pytest.raises(NotFound) as refusal:
        nextpick("keys", "revoke", f"np_0_{secret}", folder=tmp_path)
    assert secret not in str(refusal.value)


def test_a_lease_that_never_ends(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_JOB_LEASE_SECONDS", "inf")
    with pytest.raises(SetupError, match=r"JOB_LEASE_SECONDS.*finite"):
        nextpick("migrate", folder=tmp_path)
