"""The built-in embedder beside sentence-transformers and transformers, as they come.

python -m benchmarks.embedding DATA [--scale N] [--float32]

Ours is timed from the upload to the last vector, with the API, SQLite and the worker in this process. The
peers get the same windows of text, from memory. All models are loaded first, and the time is CPU time.
"""

import argparse
import csv
import gzip
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, islice
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from sentence_transformers import SentenceTransformer
from sklearn.datasets import load_sample_images

from nextpick import Client
from nextpick.embedders import files, networks, speed
from nextpick.images import inline_image, unpack_data_uri
from nextpick.standalone.runtime import open_session, unit_rows
from nextpick.standalone.texts import join_windows
from nextpick_server.app.server import Server
from nextpick_server.core import schema
from nextpick_server.core.db import Database
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, Settings
from nextpick_server.core.sql import slices
from nextpick_worker.runtime.runner import Runner

TEXT_MODEL, IMAGE_MODEL = DEFAULT_EMBEDDERS["text"], DEFAULT_EMBEDDERS["image"]
TEXT_MODEL_AS_ONNX = "Xenova/all-MiniLM-L6-v2"


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


class Service:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(data_dir=self.folder, database_url=None, redis_url=None, log_level="error")
        db = stack.enter_context(closing(Database(settings.resolved_database_url())))
        schema.migrate(db)
        server = Server(settings, db, "127.0.0.1", 0)
        (thread := Thread(target=server.serve_until_stopped)).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        self.client = stack.enter_context(Client(server.url))
        self.runner, self.pools = Runner(db, settings, "benchmark", "cpu", ["default", "cpu"]), count()

    def embed(self, field: str, values: Sequence[str]) -> tuple[np.ndarray, float]:
        pool = f"pool-{next(self.pools)}"
        self.client.put_pool(pool, auto_select=False)
        items = [{"id": n, field: value} for n, value in enumerate(values)]
        _, seconds = timed(lambda: (self.client.upload(pool, items), self.runner.run_due_jobs()))
        self.client.export_embeddings(pool, self.folder / "vectors.parquet")
        return np.array(pq.read_table(self.folder / "vectors.parquet")["embedding"].to_pylist()), seconds


def onnx_peer(model: Any) -> Callable[[list[str]], Any]:
    """What the peer's ONNX back end does. That needs Optimum, which does not work with transformers 5."""
    session = open_session(
        Path(hf_hub_download(TEXT_MODEL_AS_ONNX, "onnx/model.onnx")), torch.get_num_threads()
    )

    def encode(texts: list[str]) -> None:
        for batch in slices(sorted(texts, key=len), 32):
            features = model.preprocess(batch)
            states = session.run(None, {one.name: features[one.name].numpy() for one in session.get_inputs()})
            model[1](features | {"token_embeddings": torch.from_numpy(states[0])})

    return encode


def compare_texts(service: Service, sets: dict[str, list[str]]) -> None:
    found = files.locate(TEXT_MODEL, None, False)
    network, peer = networks.load(found, False), SentenceTransformer(str(found.folder), device="cpu")
    onnx = onnx_peer(peer)
    for warm_up in (partial(service.embed, "text"), peer.encode, onnx):
        warm_up(["One sentence to warm up with."])
    for name, texts in sets.items():
        split = [network.split(text, "document") for text in texts]
        windows = [window for own in split for window in own.texts]
        theirs, their_seconds = timed(partial(peer.encode, windows))
        ours, seconds = service.embed("text", texts)
        by_window = dict(zip(windows, theirs, strict=True))
        expected = join_windows(
            split, lambda some, known=by_window: np.array([known[one] for one in some]), 10**6
        )
        report(name, ours, seconds, expected, their_seconds)
        print(f"  the peer on onnxruntime: {their_seconds / timed(partial(onnx, windows))[1]:.2f}x")


def compare_images(service: Service, images: list[str]) -> None:
    folder = files.locate(IMAGE_MODEL, None, False).folder
    model = transformers.AutoModel.from_pretrained(folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    @torch.inference_mode()
    def peer(uris: Sequence[str]) -> np.ndarray:
        opened = ([Image.open(io.BytesIO(unpack_data_uri(uri))) for uri in some] for some in slices(uris, 16))
        return np.vstack([model(**processor(some, return_tensors="pt")).pooler_output for some in opened])

    peer(images[:1]), service.embed("image", images[:1])
    theirs, their_seconds = timed(partial(peer, images))
    report("Photographs", *service.embed("image", images), unit_rows(theirs), their_seconds)


def report(name: str, ours: np.ndarray, seconds: float, theirs: np.ndarray, their_seconds: float) -> None:
    print(
        f"{name} ({len(ours)}): {len(ours) / seconds:.1f} a CPU second, {their_seconds / seconds:.2f}x "
        f"the peer, least cosine {(ours * theirs).sum(1).min():.5f}"
    )


def column(path: Path, name: str, size: int) -> list[str]:
    """Distinct texts from all over the file."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        texts = list(dict.fromkeys(row[name] for row in csv.DictReader(file) if row[name].strip()))
    return [texts[at] for at in np.random.default_rng(0).permutation(len(texts))[:size]]


def photographs() -> Iterator[str]:
    """Random parts of scikit-learn's two, as JPEGs of 1024 x 768."""
    rng, sources = np.random.default_rng(0), load_sample_images().images
    for number in count():
        left, top = rng.integers(0, (240, 127)).tolist()
        part = Image.fromarray(sources[number % 2]).crop((left, top, left + 400, top + 300))
        part.resize((1024, 768)).save(content := io.BytesIO(), "JPEG")
        yield inline_image(content.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Has banking77-train.csv and screening-nudging.csv.gz.")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--float32", action="store_true", help="As on a CPU without bfloat16. Texts only.")
    arguments = parser.parse_args()
    if arguments.float32:
        speed.half_precision = lambda device: torch.float32
    texts = {
        "Short texts": column(arguments.data / "banking77-train.csv", "text", int(2048 * arguments.scale)),
        "Abstracts": column(
            arguments.data / "screening-nudging.csv.gz", "abstract", int(128 * arguments.scale)
        ),
    }
    with ExitStack() as stack:
        service = Service(stack)
        compare_texts(service, texts)
        if not arguments.float32:
            compare_images(service, list(islice(photographs(), int(48 * arguments.scale))))


if __name__ == "__main__":
    main()
