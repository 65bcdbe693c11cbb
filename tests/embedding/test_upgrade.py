"""Spaces, stored models and exported folders of earlier releases."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command

import nextpick
from nextpick.inference import Card
from nextpick_server.core import schema, tables
from nextpick_server.core.db import Database

EXPORTED = Path(__file__).with_name("exported_by_0.2.0")
CARD = json.loads((EXPORTED / "card.json").read_text())
OF_FIRST_RELEASE = {name: value for name, value in CARD["embedder"].items() if name != "method"}


@pytest.mark.models
def test_a_folder_that_the_last_release_exported_gives_the_same_answers():
    answers = json.loads((EXPORTED / "answers.json").read_text())
    found = nextpick.load(EXPORTED).predict_proba(list(answers))
    np.testing.assert_allclose(found, list(answers.values()), rtol=1e-3)


def test_stored_spaces_and_cards_come_to_say_what_their_exports_mean(tmp_path):
    spaces = {1: (CARD["embedder"], "word " * 300), 2: (OF_FIRST_RELEASE, "word " * 200)}
    counts = dict.fromkeys(
        ["pool_version", "label_version", "settings_version", "class_epoch", "row_count"], 1
    )
    with closing(Database(f"sqlite:///{tmp_path}/old.db")) as db, db.write() as conn:
        command.upgrade(schema.alembic_config(conn), "0002")
        for pool, (embedder, text) in spaces.items():
            meta, data = {"shape": [384], "embedder": embedder}, json.dumps({"text": text})
            conn.execute(tables.layers.insert().values(pool_id=pool, kind="embedding", uid="u", meta=meta))
            conn.execute(tables.item_facts.insert().values(field="data", key=pool << 32, since=1, value=data))
            model = {"pool_id": pool, "version": 1, "layer_id": pool, **counts}
            model["card"] = json.dumps(CARD | {"embedder": embedder})
            conn.execute(sa.table("models", *map(sa.column, model)).insert().values(model))
        command.upgrade(schema.alembic_config(conn), "head")
        metas, cards = (
            conn.execute(sa.select(column).order_by(column.table.c.pool_id)).scalars().all()
            for column in (tables.layers.c.meta, tables.models.c.card)
        )
    exported = [Card(**CARD | {"embedder": embedder}).embedder for embedder, _ in spaces.values()]
    assert [(one.pooling, one.max_tokens) for one in exported] == [("modules", None), ("plain", None)]
    assert [Card(**card).embedder for card in cards] == exported
    assert [meta["embedder"] for meta in metas] == [one.model_dump() for one in exported]
    assert [meta.get("cut", False) for meta in metas] == [True, False]
