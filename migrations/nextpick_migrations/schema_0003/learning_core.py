"""A goal can end as `stopped`, machine labels are of any task, and the curve's models are kept."""

from typing import Any

import sqlalchemy as sa
from alembic import op

_JSON = sa.JSON(none_as_null=True)
_goals = sa.table(
    "goals",
    *map(sa.column, ("pool_id", "state")),
    *(sa.column(name, _JSON) for name in ("goal", "verdict", "rule_state")),
)
_pools = sa.table("pools", sa.column("id"), sa.column("classes", _JSON), sa.column("item_count"))
_models = sa.table("models", sa.column("pool_id"), sa.column("version"), sa.column("card", _JSON))
_METRICS = {"multilabel": "micro_f1", "tokens": "span_f1", "regression": "r_squared"}


def upgrade() -> None:
    op.create_table(
        "checkpoints",
        sa.Column("pool_id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("card", _JSON, nullable=False),
        sa.Column("onnx", sa.LargeBinary, nullable=False),
        sa.Column("used_by", sa.BigInteger, nullable=False),
    )
    ranks = sa.text("kind IN ('select', 'goal')")
    op.create_index("jobs_that_rank", "jobs", ["pool_id", "seq"], postgresql_where=ranks, sqlite_where=ranks)
    op.execute("ALTER TABLE audits RENAME COLUMN classes TO labels")
    op.execute("ALTER TABLE goals RENAME COLUMN memory TO rule_state")
    op.execute("ALTER TABLE goals DROP COLUMN reached")
    op.add_column("goals", sa.Column("state", sa.Text, nullable=False, server_default="working"))
    # They were about the ranking's head. The next request computes them with the learner.
    op.execute("UPDATE jobs SET output = NULL WHERE kind IN ('report', 'predict')")
    conn = op.get_bind()
    with_pools = sa.select(_goals, _pools).where(_pools.c.id == _goals.c.pool_id)
    for row in conn.execute(with_pools).all():
        conn.execute(_goals.update().where(_goals.c.pool_id == row.pool_id).values(_converted(row)))
    for row in conn.execute(sa.select(_models).where(_models.c.card.is_not(None))).all():
        card = row.card | {"metric": _METRICS.get(row.card["task"], "accuracy")}
        own = (_models.c.pool_id == row.pool_id) & (_models.c.version == row.version)
        conn.execute(_models.update().where(own).values(card=card))


def _converted(row: Any) -> dict[str, Any]:
    goal, verdict, state = row.goal, row.verdict, dict(row.rule_state)
    if goal["kind"] == "model":
        figures = verdict["model"]
        if goal["accuracy"] is not None and figures["stopped_by"] in ("plateau", "no_items"):
            verdict = verdict | {"state": "stopped"}
        state = {"target": goal["accuracy"], "items": row.item_count, "classes": len(row.classes)}
        state |= {"labels": figures["training_labels"], "ending": figures["stopped_by"]}
    elif goal["kind"] == "finish":
        state["certified_for"] = goal["max_error"]
    else:
        state["sought"] = state.pop("class", None)
    return {"state": verdict["state"], "verdict": verdict, "rule_state": state}
