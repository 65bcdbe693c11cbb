"""What a user's own program would do for each job."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression

from nextpick.embedders.files import locate
from nextpick_server.core.settings import DEFAULT_EMBEDDERS

_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".csv": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".xlsx": pd.read_excel,
    ".jsonl": lambda path: pd.read_json(path, lines=True),
    ".conll": lambda path: pd.read_csv(path, sep=" ", header=None, names=["id", "tag"]),
    ".json": lambda path: pd.DataFrame(pd.read_json(path, typ="series")["annotations"]).astype(str),
    ".npz": lambda path: pd.DataFrame(
        {"id": np.load(path)["ids"], "vector": list(map(bytes, np.load(path)["embeddings"]))}
    ),
}
PICK_FROM_CSV = """
import sys, pandas
from sklearn.ensemble import HistGradientBoostingClassifier
frame = pandas.read_csv(sys.argv[1], index_col="id").drop(columns="day")
labels, rows = frame.pop("label").dropna(), pandas.get_dummies(frame)
model = HistGradientBoostingClassifier(max_iter=20).fit(rows.loc[labels.index], labels)
print(model.predict_proba(rows).max(1).argsort()[:10])
"""
PREDICT_FROM_PICKLE = """
import sys, pickle, numpy
pickle.load(open(sys.argv[1], "rb")).predict(numpy.load(sys.argv[2])["embeddings"])
"""
COPY_DATABASE = """
import sys, sqlite3
sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))
"""
ONE_REQUEST = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"


def store(path: Path) -> None:
    """Reads the file, and keeps its rows in SQLite with an index on their ids."""
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/items.db")) as database:
        _READERS[path.suffix](path).set_index("id").to_sql("items", database)


def query(database: sqlite3.Connection, statement: str) -> list[Any]:
    with database:
        return database.execute(statement).fetchall()


def export(database: sqlite3.Connection, table: str, path: Path) -> None:
    frame = pd.read_sql(f"SELECT * FROM {table}", database)
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path)


def least_sure(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    model = LogisticRegression(C=10).fit(vectors[: len(labels)], labels)
    return model.predict_proba(vectors).max(1).argsort()[:100]


@cache
def text_embedder() -> Callable[[Sequence[str]], Any]:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(
        str(locate(DEFAULT_EMBEDDERS["text"], None, False).folder), device="cpu"
    ).encode


@cache
def image_embedder() -> Callable[[Iterable[Path]], Any]:
    import transformers

    folder = locate(DEFAULT_EMBEDDERS["image"], None, False).folder
    pipeline = transformers.pipeline("image-feature-extraction", str(folder), device="cpu")
    return lambda paths: pipeline(list(map(Image.open, paths)), batch_size=16, pool=True, return_tensors=True)
