"""A user's data frame, texts or array as the items of a pool, and the way back to its rows."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from nextpick.client import Client
from nextpick.client.errors import BadArgument
from nextpick.formats.layout import folded, joined_text
from nextpick.formats.options import ReadOptions
from nextpick.images import image_data
from nextpick.loading import are_rows
from nextpick.schemas.columns import features, text_parts
from nextpick.schemas.snapshots import Changed, Snapshot

_ID = "nextpick id"
_ANSWERS = ("label", "labels")
_LEAST_TO_RECOGNISE = 30
"""So many labels equal a column by chance only if that column is the answer."""


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def take(data: Any, positions: Sequence[int]) -> Any:
    if hasattr(data, "iloc"):
        return data.iloc[list(positions)]
    return data[list(positions)] if isinstance(data, np.ndarray) else [data[at] for at in positions]


class Items:
    """An item's id is its index as text. Data without an index go by position."""

    def __init__(
        self, data: Any, text: Any, image: Any, features: Iterable[Any] | None, label_column: Any
    ) -> None:
        if isinstance(data, str | bytes | Path | dict) or not hasattr(data, "__len__"):
            raise BadArgument("Give a data frame, a list of texts, or an array with a row for each item.")
        if not len(data):
            raise BadArgument("There are no items.")
        self.data, self.image = data, image
        self.text = text if isinstance(text, list) else [] if text is None else [text]
        """The columns that are joined into the text."""
        self.features = [features] if isinstance(features, str) else list(features or ())
        self.index = list(data.index if hasattr(data, "iloc") else range(len(data)))
        self.ids = [str(key) for key in self.index]
        self.position = {item: at for at, item in enumerate(self.ids)}
        if len(self.position) < len(self.ids):
            twice = next(item for at, item in enumerate(self.ids) if self.position[item] != at)
            raise BadArgument(f"The index has {twice} more than once. Call reset_index() first.")
        self._uses_all_columns = False
        self._inputs: list[Any] = []
        """The columns that the model reads, as the pool has settled them."""
        self.targets = [] if label_column is None else [label_column]
        """Columns that hold the answers."""
        self._ids_by_key = dict(zip(self.index, self.ids, strict=True))
        if is_frame(data):
            self._choose_columns(label_column)
        elif text is not None or image is not None or self.features or label_column is not None:
            raise BadArgument("Only a data frame has columns to name.")

    def _choose_columns(self, label_column: Any) -> None:
        columns = list(self.data.columns)
        self._require(self.data, [*self.text, self.image, label_column, *self.features])
        if not self.text and self.image is None and not self.features:
            self.text = [name for name in columns if str(name).strip().lower() == "text"][:1]
            if not self.text:
                self._uses_all_columns = True
                self.features = [
                    name for name in columns if name != label_column and str(name).lower() not in _ANSWERS
                ]

    def leave_out_target(self, labels: Any) -> bool:
        """The answers must not be a feature. Returns whether these labels have shown that one is."""
        if not self._uses_all_columns or not hasattr(labels, "items") or hasattr(labels, "columns"):
            return False
        found = [name for name in self.features if name == getattr(labels, "name", None)]
        if not found and len(labels) >= _LEAST_TO_RECOGNISE:
            positions = [self.position[self.id_of(key)] for key, _ in labels.items()]
            texts = [str(label) for _, label in labels.items()]
            found = [
                name
                for name in (self.features if len(set(texts)) > 1 else ())
                if all(
                    str(cell) == text
                    for cell, text in zip(self.data[name].iloc[positions], texts, strict=True)
                )
            ]
        if found and len(found) == len(self.features):
            raise BadArgument(
                f"The labels are the column {found[0]!r}, and the frame has no other to learn from."
            )
        self.targets += found
        self.features = [name for name in self.features if name not in found]
        return bool(found)

    @staticmethod
    def _require(frame: Any, names: Iterable[Any]) -> None:
        for name in names:
            if name is not None and name not in frame.columns:
                raise BadArgument(f"The frame has no column {name!r}, only {list(frame.columns)[:20]}.")

    def id_of(self, key: Any) -> str:
        if key not in self._ids_by_key:
            raise BadArgument(f"No item has the index {key!r}.")
        return self._ids_by_key[key]

    def rows(self, ids: Iterable[str]) -> Any:
        positions = [self.position[item] for item in ids]
        return self.data.iloc[positions] if hasattr(self.data, "iloc") else np.array(positions, np.int64)

    def as_inputs(self, data: Any) -> Any:
        """These items or new ones, as an exported model takes them."""
        if self._inputs and isinstance(data, list | np.ndarray):
            names = next((own for own in (self.features, self._inputs) if are_rows(data, len(own))), None)
            data = type(self.data)(data, columns=names) if names else data
        if not is_frame(data) or not is_frame(self.data):
            return data
        self._require(data, self._inputs or [*self.text, self.image, *self.features])
        if self._inputs or not (self.text or self.image is not None):
            return _table(data, self._inputs or self.features).to_pylist()
        return data[self.image].tolist() if not self.text else self.texts(data)

    def texts(self, frame: Any) -> list[str | None]:
        if len(self.text) == 1:
            return [text if isinstance(text, str) else None for text in frame[self.text[0]]]
        return [joined_text(row.values()) for row in _table(frame, self.text).to_pylist()]

    def upload(self, client: Client, pool: str, embeddings: Any, changed: Changed) -> Snapshot:
        if embeddings is None and (self.features or (self.text and self.image is None)):
            snapshot = self._upload_table(client, pool, changed)
            self._follow(client, pool)
            return snapshot
        shown = self._shown()
        if shown is None:
            return client.upload_arrays(
                pool, self.ids, embeddings=self.data if embeddings is None else embeddings, changed=changed
            )
        if embeddings is not None:
            return client.upload_arrays(pool, self.ids, embeddings=embeddings, data=shown, changed=changed)
        return client.upload(
            pool,
            ({"id": item, "data": data} for item, data in zip(self.ids, shown, strict=True)),
            changed=changed,
        )

    def _shown(self) -> Iterable[dict[str, Any] | None] | None:
        """What an annotator would see of each item. None for bare vectors."""
        if not is_frame(self.data):
            has_texts = any(isinstance(value, str) for value in self.data)
            return map(_text, self.data) if has_texts else None
        if self.image is not None:
            return (image_data(Path(path).read_bytes()) for path in self.data[self.image])
        if self.text:
            return map(_text, self.texts(self.data))
        return self.data[self.features].astype(str).rename(columns=str).to_dict("records")  # type: ignore[no-any-return]

    def _upload_table(self, client: Client, pool: str, changed: Changed) -> Snapshot:
        """The frame goes as a file, so that its columns are read as those of any other table."""
        table = _table(self.data, [*self.text, *self.features]).append_column(_ID, pa.array(self.ids))
        if len(self.text) == 1:
            table = table.set_column(0, str(self.text[0]), pa.array(self.texts(self.data), pa.string()))
        text, named = (",".join(map(str, names)) or None for names in (self.text, self.features))
        # Only a whole new table takes a column out of the features that the pool has.
        whole = self.targets and all(item.id in self.position for item in client.items(pool, with_data=False))
        chosen = named if text and not self._uses_all_columns else None
        read = ReadOptions(_ID, text_column=text, feature_columns=chosen, find_text=self._uses_all_columns)
        with tempfile.TemporaryDirectory() as folder:
            pyarrow.parquet.write_table(table, path := Path(folder, "items.parquet"))
            return client.upload_file(
                pool,
                path,
                read=read,
                mode="replace" if whole and not text else "merge",
                changed=changed,
            )

    def _follow(self, client: Client, pool: str) -> None:
        columns, own = client.columns(pool), {folded(str(name)): name for name in self.data.columns}
        parts, others = (
            [own[folded(name)] for name in names if folded(name) in own]
            for names in (text_parts(columns), features(columns))
        )
        self.text = parts or self.text
        self._inputs = [*self.text, *others] if others else []
        self.features = [name for name in self.features if name not in self.text]


def _table(frame: Any, names: Iterable[Any]) -> pa.Table:
    return pa.table({str(name): _column(frame[name]) for name in names})


def _text(value: Any) -> dict[str, str] | None:
    return {"text": value} if isinstance(value, str) else None


def _column(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # pandas lets one column mix numbers and words.
        return pa.array(series.map(str, na_action="ignore"), from_pandas=True)
