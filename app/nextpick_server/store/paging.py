"""Pages of a list. A cursor is the place of the last row that was given."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.fields import Paging, split_page


def read_page(
    conn: Connection,
    query: sa.Select[*tuple[Any, ...]],
    place: ColumnElement[int],
    paging: Paging,
    *,
    descending: bool = False,
) -> tuple[Sequence[Any], str | None]:
    """The rows in the order of their column `place`, and the next cursor."""
    if paging.cursor is not None:
        last = sa.literal(int(paging.cursor), sa.BigInteger)
        query = query.where(place < last if descending else place > last)
    rows = conn.execute(query.order_by(place.desc() if descending else place).limit(paging.limit + 1)).all()
    return split_page(rows, paging.limit, lambda row: row._mapping[place])
