"""Release 0.1 described a table's numeric columns as a `scaler`. That is an encoding like any other."""

import sqlalchemy as sa
from alembic import op

_LAYERS = sa.table("layers", sa.column("id"), sa.column("kind"), sa.column("meta", sa.JSON))


def upgrade() -> None:
    conn = op.get_bind()
    found = conn.execute(sa.select(_LAYERS.c.id, _LAYERS.c.meta).where(_LAYERS.c.kind == "embedding"))
    for layer, meta in found.all():
        if not (scaler := meta.pop("scaler", None)):
            continue
        features = [
            {"name": name, "kind": "number", "mean": mean, "scale": scale}
            for name, mean, scale in zip(scaler["names"], scaler["mean"], scaler["scale"], strict=True)
        ]
        # That release kept only the vectors, and not the rows that they were made from.
        meta.setdefault("table", {"features": features, "left_out": {}, "rows_kept": False})
        conn.execute(_LAYERS.update().where(_LAYERS.c.id == layer).values(meta=meta))
