"""Generated items, as data frames and as the files that users upload."""

import json
import sqlite3
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

CLASSES = [f"c{n}" for n in range(20)]
DIMENSION, RARE_ITEMS = 256, 10
_VOCABULARY = 5000


class Inputs:
    """Classes are of unequal sizes, and ten items have a rare word and rare metadata."""

    def __init__(self, size: int, folder: Path) -> None:
        self.size, self.folder, self._rng = size, folder, np.random.default_rng(size)
        shares = 1 / np.arange(3, len(CLASSES) + 3)
        self._classes = self._rng.choice(len(CLASSES), size, p=shares / shares.sum())
        self.ids = [f"{row * 2654435761 % 2**32:08x}" for row in range(size)]
        self.truth = np.array(CLASSES)[self._classes]
        self.labelled = min(size // 2, 100 + size // 50)

    def sentences(self, count: int, length: int) -> list[str]:
        letters = np.random.default_rng(0).choice(list("aabcdeeefghiiklmnnooprrssttu"), (_VOCABULARY, 8))
        words = np.array(["".join(row[: 3 + at % 6]) for at, row in enumerate(letters)], object)
        chosen = (self._rng.zipf(1.2, (count, length)) + 7 * self._classes[:count, None]) % _VOCABULARY
        return [f"{' '.join(row).capitalize()}." for row in words[chosen]]

    def _texts(self, count: int, length: int) -> pd.DataFrame:
        rare = np.isin(np.arange(count), self._rng.choice(count, min(count, RARE_ITEMS), replace=False))
        texts = np.array(self.sentences(count, length), object) + np.where(rare, " Zebra Überweisung", "")
        shop = np.where(rare, "island", self._rng.choice(["north", "south", "east"], count))
        year = np.where(rare, 1990, self._rng.integers(2000, 2025, count))
        return pd.DataFrame({"id": self.ids[:count], "text": texts, "shop": shop, "year": year})

    @cached_property
    def texts(self) -> pd.DataFrame:
        return self._texts(self.size, 12)

    @cached_property
    def documents(self) -> pd.DataFrame:
        return self._texts(self.size // 10, 1000)

    @cached_property
    def vectors(self) -> np.ndarray:
        centres = self._rng.standard_normal((len(CLASSES), DIMENSION), np.float32) / 4
        points = self._rng.standard_normal((self.size, DIMENSION), np.float32) + centres[self._classes]
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        rng, rows, signal = self._rng, self.size, self._classes
        numbers = {f"amount {n}": rng.normal(100 + n * signal, 30).round(2) for n in range(4)}
        counts = {f"count {n}": rng.poisson(5 + signal % (n + 2) * 3) for n in range(3)}
        kinds = {f"kind {n}": rng.choice([f"value {v}" for v in range(n)], rows) for n in (3, 6, 12, 30)}
        days = np.datetime_as_string(np.datetime64("2024-01-01") + rng.integers(0, 700, rows))
        return pd.DataFrame({"id": self.ids} | numbers | counts | kinds | {"day": days})

    @cached_property
    def labels(self) -> pd.DataFrame:
        return pd.DataFrame({"id": self.ids, "label": self.truth})

    @cached_property
    def sheet(self) -> pd.DataFrame:
        return self.table.head(self.size // 10)

    @cached_property
    def started(self) -> pd.DataFrame:
        """The table, with the labels of its first rows."""
        return self.table.assign(label=self.labels["label"].head(self.labelled))

    @cached_property
    def finished(self) -> pd.DataFrame:
        return self.table.assign(label=self.truth)

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self.finished.head(self.size // 10)

    @cached_property
    def database(self) -> sqlite3.Connection:
        """What a user's own program would keep. `stored` fills it."""
        return sqlite3.connect(self.folder / "plain.db")

    def stored(self, name: str) -> sqlite3.Connection:
        getattr(self, name).to_sql(name, self.database, index=False, if_exists="replace")
        return self.database

    def file(self, name: str) -> Path:
        """The frame or the kind of items that the stem names, in the format of the suffix."""
        if not (path := self.folder / name).exists():
            if own := getattr(self, f"_write_{path.stem}", None):
                own(path)
            elif path.suffix == ".jsonl":
                getattr(self, path.stem).to_json(path, orient="records", lines=True)
            else:
                writer = {".csv": "to_csv", ".parquet": "to_parquet", ".xlsx": "to_excel"}[path.suffix]
                getattr(getattr(self, path.stem), writer)(path, index=False)
        return path

    def _write_vectors(self, path: Path) -> None:
        np.savez(path, ids=np.array(self.ids), embeddings=self.vectors)

    def _write_spans(self, path: Path) -> None:
        tags = ["O", "B-name", "I-name", *["O"] * 9]
        rows = (zip(text.split(), tags, strict=True) for text in self.sentences(self.size // 10, len(tags)))
        path.write_text("\n\n".join("\n".join(map(" ".join, row)) for row in rows) + "\n")

    def _write_boxes(self, path: Path) -> None:
        count = self.size // 10
        boxes = enumerate(self._rng.integers(10, 200, (5 * count, 4)).tolist())
        content = {
            "images": [{"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480} for n in range(count)],
            "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES)],
            "annotations": [{"id": n, "image_id": n // 5, "category_id": n % 7, "bbox": b} for n, b in boxes],
        }
        path.write_text(json.dumps(content))

    def _write_photos(self, path: Path) -> None:
        path.mkdir()
        for number in range(-(-self.size // 2500)):
            colours = self._rng.integers(256, size=(48, 64, 3), dtype=np.uint8)
            Image.fromarray(colours).resize((1024, 768)).save(path / f"{number}.jpg")
