"""Request bodies on disk."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from nextpick_server.api.snapshots import reading
from nextpick_server.core import memory
from nextpick_server.core.settings import Settings
from nextpick_server.web import bodies

_ORPHAN_SECONDS = 3600


@dataclass(frozen=True)
class Buffered:
    path: Path
    format: str
    digest: bytes
    memory: int
    """What applying it will take."""


def folder(settings: Settings) -> Path:
    path = settings.folder() / "spool"
    path.mkdir(exist_ok=True)
    return path


@contextmanager
def scratch_file(settings: Settings) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder(settings), ignore_cleanup_errors=True) as name:
        yield Path(name) / "body"


@asynccontextmanager
async def buffered(request: Request, settings: Settings) -> AsyncIterator[Buffered]:
    format = reading.format_of(bodies.media_type(request))
    digest, weight = hashlib.sha256(), 0
    with scratch_file(settings) as path:
        with path.open("wb") as file:

            def store(pieces: list[bytes]) -> None:
                nonlocal weight
                block = b"".join(pieces)
                file.write(block)
                if format == "json":
                    weight += memory.weight(block)
                if "idempotency-key" in request.headers:
                    digest.update(block)

            waiting: list[bytes] = []
            size = 0
            async for piece in bodies.limited(request, reading.size_limit(format, settings), settings):
                waiting.append(piece)
                if (size := size + len(piece)) >= 2 * bodies.PIECE_BYTES:
                    await run_in_threadpool(store, waiting)
                    waiting, size = [], 0
            store(waiting)
        with path.open("rb") as stored:
            plain = reading.is_plain_text(stored.read(64))
        # Under the media type of JSON, the option `format` can send any file.
        if not (plain and weight and "format" not in request.query_params):
            kind = reading.ANY_FILE if format == "json" else format
            weight = reading.memory_needed(kind, path.stat().st_size, plain_text=plain)
        yield Buffered(path, format, digest.digest(), weight)
        await run_in_threadpool(path.unlink)


def remove_orphans(settings: Settings) -> None:
    """What a killed process left behind. A reader that still has such a file open is not disturbed."""
    for left in folder(settings).iterdir():
        with suppress(FileNotFoundError):
            if max(path.stat().st_mtime for path in (left, *left.glob("*"))) < time.time() - _ORPHAN_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
