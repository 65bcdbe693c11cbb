"""The `package` job: stores an embedder's files as an export holds them."""

import tempfile
import uuid
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from nextpick.embedders.packaging import write_onnx, write_weights
from nextpick_engine.errors import SelectionError
from nextpick_server.store import encoders, models
from nextpick_server.store.encoders import StoredEncoder
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.packaging import PACKAGE
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders import pinned, tuned


def run_packaging(run: Run) -> Outcome:
    inputs, upload = PACKAGE.inputs_of(run.job), uuid.uuid4().hex
    with run.monitor.phase("load"):
        found = pinned.locate_exactly(inputs.embedder, run.settings)
        network = None if inputs.for_words else tuned.load(inputs.embedder, run.db, run.pool.id, run.settings)
    with tempfile.TemporaryDirectory(prefix="nextpick-") as scratch, run.monitor.phase("save"):
        folder = Path(scratch)
        runtime = "onnx" if network is not None and write_onnx(network, folder) else "torch"
        if runtime == "torch":
            if "tuned" in inputs.embedder:
                raise SelectionError("A tuned encoder is exported as ONNX, and this one cannot be converted.")
            write_weights(found, folder)
        names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        stored = StoredEncoder(upload, runtime, {name: _store(run, upload, folder, name) for name in names})

    def commit(conn: Connection, pool: PoolRecord) -> None:
        encoders.publish(conn, pool.id, inputs.digest, stored)
        # The version that it belongs to may have been removed meanwhile.
        if (digest := inputs.embedder.get("tuned")) and not models.has_tuned(conn, pool.id, digest):
            encoders.drop_tuned(conn, pool.id, digest)

    return Outcome(diagnostics={"runtime": runtime}, commit=commit)


def _store(run: Run, upload: str, folder: Path, name: str) -> int:
    """A transaction for each part, so that annotators never wait for the whole file."""
    count = 0
    with (folder / name).open("rb") as file:
        for content in iter(partial(file.read, encoders.PART_BYTES), b""):
            run.monitor.tick()
            with run.db.write() as conn:
                encoders.add_part(conn, run.pool.id, upload, name, count, content)
            count += 1
    return count
