"""A stored model as a ZIP file that predicts with no service."""

import json
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO, Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.standalone.runtime import CARD_FILE, MODEL_FILE
from nextpick.standalone.script import SCRIPT_FILE, script
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.core.tables import jobs
from nextpick_server.store import encoders, models, workers
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.encoders import StoredEncoder
from nextpick_server.work.embedding.packaging import PACKAGE, PackageInputs

LONGEST_SECONDS = 300


class Export:
    """For one request: `look` until it is ready, then `write`."""

    def __init__(self, db: Database, name: str, version: int | None) -> None:
        with db.read() as conn:
            self._pool = pool_store.get(conn, name)
            self.model = models.get(conn, self._pool, version)
        self._db, self._began, card = db, time.monotonic(), self.model.card
        self._wanted = card["embedder"] and PackageInputs(card["embedder"], self._pool.task.label == "spans")
        self._encoder: StoredEncoder | None = None
        self._job: str | None = None

    def look(self) -> bool:
        """Whether the embedder's files are there. If not, it sees to a job that makes them."""
        if not self._wanted:
            return True
        with self._db.read() as conn:
            is_due = self._is_job_due(conn)
        if is_due:
            with self._db.write() as conn:
                pool = pool_store.get(conn, self._pool.name, lock=True)
                if self._is_job_due(conn):
                    self._job = PACKAGE.enqueue(conn, pool, self._wanted, trigger="auto")
        return self._encoder is not None

    def _is_job_due(self, conn: Connection) -> bool:
        # In this order, a job that ends in between is not taken for one that failed.
        is_coming = job_store.is_under_way(conn, self._pool.id, PACKAGE.name)
        self._encoder = encoders.find(conn, self._pool.id, self._wanted.digest)
        if self._encoder is not None:
            return False
        if not is_coming and self._job is not None:
            error = (
                conn.scalar(sa.select(jobs.c.error).where(jobs.c.id == self._job)) or "Its job was cancelled."
            )
            raise Conflict("embedding_failed", f"The model's encoder could not be exported. {error}")
        if is_coming and time.monotonic() > self._began + workers.START_SECONDS:
            workers.require(conn, self._pool.settings.queue, "A worker prepares the model's encoder")
        return not is_coming

    def write(self) -> IO[bytes]:
        """A temporary file, since an encoder has hundreds of megabytes."""
        card, encoder = _without_paths(self.model.card), self._encoder
        with self._db.read() as conn:
            # An erasure may have removed the model while the request waited.
            network = models.onnx(conn, models.get(conn, self._pool, self.model.version))
        card["encoder"] = encoder and encoder.runtime
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(MODEL_FILE, network)
                archive.writestr(CARD_FILE, json.dumps(card, indent=2, ensure_ascii=False) + "\n")
                if card["encoder"] != "torch":
                    source = script(_inputs(card), card["task"], beside=bool(card.get("beside")))
                    archive.writestr(SCRIPT_FILE, source)
                if encoder is not None:
                    for name in encoder.files:
                        with archive.open(name, "w", force_zip64=True) as entry:
                            entry.writelines(encoders.read(self._db, self._pool.id, encoder, name))
            on_failure.pop_all()
        return file


def _inputs(card: dict[str, Any]) -> str:
    return str(card["embedder"]["field"]) if card["embedder"] else "table" if card["table"] else "vector"


def _without_paths(card: dict[str, Any]) -> dict[str, Any]:
    """A model that is a folder on the workers goes by the folder's name."""
    if not (embedder := card["embedder"]):
        return dict(card)
    model, space = (name and _without_folder(name) for name in (embedder["model"], card["embedding_space"]))
    return card | {"embedder": embedder | {"model": model}, "embedding_space": space}


def _without_folder(name: str) -> str:
    return next(
        (path.name for path in (PurePosixPath(name), PureWindowsPath(name)) if path.is_absolute()), name
    )
