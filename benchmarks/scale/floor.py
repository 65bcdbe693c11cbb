"""The least that a poll and a label can cost on this stack: FastAPI, and one durable statement for each.

python -m benchmarks.scale.floor DATABASE_URL PORT. It has the service's two routes and none of its checks.
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

CONNECTIONS = 8
_TABLES = """
    CREATE TABLE work (id text PRIMARY KEY, place int, taken_by text, taken_at timestamptz, label text);
    INSERT INTO work SELECT 'item-' || place, place FROM generate_series(1, 100000) place;
    CREATE INDEX untaken ON work (place) WHERE taken_by IS NULL;
    CREATE TABLE answers (number bigserial PRIMARY KEY, id text, label text, annotator text);
    ANALYZE
"""
_TAKE = """
    UPDATE work SET taken_by = %s, taken_at = now()
    WHERE id = (SELECT id FROM work WHERE taken_by IS NULL ORDER BY place LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id
"""
_ANSWER = """
    WITH given AS (INSERT INTO answers (id, label, annotator) VALUES (%s, %s, %s) RETURNING id, label)
    UPDATE work SET label = given.label FROM given WHERE work.id = given.id
"""

_idle: asyncio.Queue[psycopg.AsyncConnection[Any]] = asyncio.Queue()


class Answer(BaseModel):
    id: str
    label: str
    annotator: str


class Answers(BaseModel):
    labels: tuple[Answer]


@asynccontextmanager
async def _connected(_: FastAPI) -> AsyncIterator[None]:
    for _number in range(CONNECTIONS):
        _idle.put_nowait(await psycopg.AsyncConnection.connect(sys.argv[1], autocommit=True))
    await _run(_TABLES)
    yield


async def _run(statement: str, *values: str) -> psycopg.AsyncCursor[Any]:
    conn = await _idle.get()
    try:
        return await conn.execute(statement, values or None)
    finally:
        _idle.put_nowait(conn)


app = FastAPI(lifespan=_connected)


@app.get("/queries/next")
async def take(annotator: str) -> dict[str, Any]:
    return {"data": [{"id": item} for (item,) in await (await _run(_TAKE, annotator)).fetchall()]}


@app.post("/pools/floor/labels")
async def answer(body: Answers) -> dict[str, Any]:
    (given,) = body.labels
    await _run(_ANSWER, given.id, given.label, given.annotator)
    return {}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[2]), log_level="error")
