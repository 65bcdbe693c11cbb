"""How the texts and images of `predict` reach a worker while the database is read-only."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.store.embedding_requests import LONGEST_SECONDS, Answer, Question, TableChannel
from nextpick_server.work.queue import connect

_CLAIM_SECONDS = 30
_AS_JSON = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_QUESTION = TypeAdapter(Question)
_ANSWER = TypeAdapter(Answer | None, config=_AS_JSON)


class RedisChannel:
    """Every key expires by itself, in case the API dies."""

    def __init__(self, url: str) -> None:
        self._redis: Any = connect(url, socket_timeout=2)

    def ask(self, question: Question) -> None:
        line = _key("line", question.queue)
        with self._redis.pipeline() as steps:
            steps.set(_key("question", question.id), _QUESTION.dump_json(question), ex=LONGEST_SECONDS)
            steps.zadd(line, {_entry(question): time.time()}).expire(line, LONGEST_SECONDS).execute()

    def answer(self, question: Question) -> Answer | None:
        return _ANSWER.validate_json(self._redis.get(_key("answer", question.id)) or "null")

    def withdraw(self, question: Question) -> None:
        self._redis.delete(*(_key(kind, question.id) for kind in ("question", "answer", "claim")))
        self._redis.zrem(_key("line", question.queue), _entry(question))

    def claim(self, worker: str, queues: Sequence[str], busy_pools: Collection[int]) -> Question | None:
        for queue in queues:
            for entry in self._redis.zrange(_key("line", queue), 0, -1):
                pool_id, name = entry.decode().split()
                if int(pool_id) in busy_pools:
                    continue
                if self._redis.set(_key("claim", name), worker, nx=True, ex=_CLAIM_SECONDS):
                    if stored := self._redis.get(_key("question", name)):
                        return _QUESTION.validate_json(stored)
                    self._redis.zrem(_key("line", queue), entry)
        return None

    def keep(self, question: Question) -> bool:
        self._redis.expire(_key("claim", question.id), _CLAIM_SECONDS)
        return bool(self._redis.exists(_key("question", question.id)))

    def give(self, question: Question, answer: Answer) -> None:
        with self._redis.pipeline() as steps:
            steps.set(_key("answer", question.id), _ANSWER.dump_json(answer), ex=LONGEST_SECONDS)
            steps.zrem(_key("line", question.queue), _entry(question)).execute()

    def close(self) -> None:
        self._redis.close()


def _key(kind: str, name: str) -> str:
    return f"nextpick:embedding:{kind}:{name}"


def _entry(question: Question) -> str:
    return f"{question.pool_id} {question.id}"


class FileChannel(TableChannel):
    """Between an API and its own worker: the same table, in a database that is made when first needed."""

    def __init__(self, folder: Path) -> None:
        super().__init__(Database(f"sqlite:///{folder / 'requests.db'}"))
        self._folder = folder

    def ask(self, question: Question) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with self.db.write() as conn:
            tables.metadata.create_all(conn, [tables.embedding_requests, tables.workers])
        (self._folder / "ready").touch()
        super().ask(question)

    def withdraw(self, question: Question) -> None:
        super().withdraw(question)
        self.db.empty_log()

    def claim(self, worker: str, queues: Sequence[str], busy_pools: Collection[int]) -> Question | None:
        return super().claim(worker, queues, busy_pools) if (self._folder / "ready").exists() else None

    def close(self) -> None:
        self.db.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def new_folder() -> Path:
    """For a `FileChannel`. It is not in the data folder, whose whole disk may be read-only."""
    return Path(tempfile.gettempdir()) / f"nextpick-{secrets.token_hex(16)}"


def spare_channel(settings: Settings, folder: Path) -> RedisChannel | FileChannel:
    url = settings.redis_url
    return FileChannel(folder) if url is None else RedisChannel(url.get_secret_value())
