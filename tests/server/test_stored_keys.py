"""The migration takes deleted pools out of the keys that an earlier release stored."""

from contextlib import closing

import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext

from nextpick_migrations.schema_0003 import keys_of_deleted_pools
from nextpick_server.core import schema
from nextpick_server.core.db import Database
from nextpick_server.core.tables import api_keys, pools


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("deleted", [False, True])
def test_only_a_pool_that_may_have_been_deleted_leaves_a_key(kind, deleted, tmp_path, request):
    url = f"sqlite:///{tmp_path}/old.db" if kind == "sqlite" else request.getfixturevalue(kind).new_database()
    given = {"early": (2, ["kept", "reused"]), "late": (4, ["reused"]), "waiting": (2, ["absent"])}
    with closing(Database(url)) as db:
        schema.migrate(db)
        with db.write() as conn:
            for name, time in (("kept", 1), ("first", 1), ("reused", 3)):
                values = {"settings": {}, "classes": [], "classes_ordered": True, "created_at": time}
                conn.execute(pools.insert().values(name=name, **values))
            if deleted:
                conn.execute(pools.delete().where(pools.c.name == "first"))
            for name, (time, own) in given.items():
                values = {"scopes": ["annotate"], "pools": own, "created_at": time}
                conn.execute(api_keys.insert().values(id=name, name=name, digest=name, **values))
            with Operations.context(MigrationContext.configure(conn)):
                keys_of_deleted_pools.upgrade()
            live = conn.execute(api_keys.select().where(api_keys.c.revoked_at.is_(None))).all()
    untouched = {name: own for name, (_, own) in given.items()}
    assert {key.id: key.pools for key in live} == (
        {"early": ["kept"], "late": ["reused"]} if deleted else untouched
    )
