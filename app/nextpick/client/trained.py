"""Training a model, and predicting with it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nextpick.client.connection import json_bytes, pool_path
from nextpick.client.errors import BadArgument, Conflict
from nextpick.client.jobs import JobCalls
from nextpick.schemas.jobs import Job
from nextpick.schemas.models import Model, Predictions, PredictItem

_MOST_ITEMS, _MOST_BYTES = 500, 8 * 2**20
_MOST_TEXT_BYTES = 1_000_000
_EMBEDDING_SECONDS = 300


class ModelCalls(JobCalls):
    def start_training(self, pool: str, *, tune: bool = False) -> Job:
        return self._call(Job, "POST", pool_path(pool, "/models"), {"tune": tune})

    def train(self, pool: str, *, tune: bool = False, timeout: float | None = None) -> Model:
        """Train the pool's next model, and wait for it. It is then `live`, or says why it is `waiting`."""
        version = self.wait(self.start_training(pool, tune=tune), timeout=timeout).diagnostics["model"]
        for model in self.models(pool):
            if model.version == version:
                return model
        raise Conflict(f"Model {version} was removed by an erasure of items.", 409, "model_erased")

    def models(self, pool: str) -> Iterator[Model]:
        """Newest first."""
        return self._pages(Model, pool_path(pool, "/models"))

    def promote_model(self, pool: str, version: int) -> Model:
        """Make a version live, be it a waiting or an earlier one. It stays until it is released."""
        return self._call(Model, "POST", pool_path(pool, f"/models/{version:d}/promote"))

    def release_model(self, pool: str, version: int) -> Model:
        """Let newer versions take over from a promoted one again. Gives the one that is now live."""
        return self._call(Model, "POST", pool_path(pool, f"/models/{version:d}/release"))

    def delete_model(self, pool: str, version: int) -> None:
        self._send("DELETE", pool_path(pool, f"/models/{version:d}"))

    def predict(
        self,
        pool: str,
        items: Iterable[Any],
        *,
        model: int | None = None,
        max_error: float | None = None,
        collect: bool = False,
    ) -> Predictions:
        """Labels for any number of items, in their order and all from one model: by default the live one.

        An item is a text, a vector, the row of a table, or a mapping as in a snapshot. One without an id
        gets its position, or with `collect` a digest of its content. With `max_error` the label is None where
        the model abstains, and with `collect` those items join the pool.
        """
        if isinstance(items, str | Mapping):
            raise BadArgument("Give a list of items. For one item, pass [item].")
        entries = (_as_item(item, None if collect else position) for position, item in enumerate(items))
        path, answers = pool_path(pool, "/predict"), list[Predictions]()

        def ask(some: list[dict[str, Any]], version: int | None) -> Predictions:
            body = {"items": some, "model": version, "max_error": max_error, "collect": collect}
            return self._call(Predictions, "POST", path, body, patience=_EMBEDDING_SECONDS)

        for some in _requests(entries):
            try:
                answers.append(ask(some, answers[-1].model if answers else model))
            except Conflict as error:
                if error.code != "model_erased" or model is not None or not answers:
                    raise
                answers.append(ask(some, None))
                done = sum(len(answer.data) for answer in answers[:-1])
                answers[-1].warnings.append(
                    f"An erasure replaced model {answers[-2].model} after the first {done:,} items."
                )
        whole = {
            "data": [one for answer in answers for one in answer.data],
            "collected": sum(answer.collected for answer in answers),
            "warnings": list(dict.fromkeys(one for answer in answers for one in answer.warnings)),
        }
        return answers[-1].model_copy(update=whole)


def _as_item(item: Any, position: int | None) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        item = {"text" if isinstance(item, str) else "embedding": item}
    elif {"data", "embedding", "text", "image"}.isdisjoint(item):
        item = {"data": item}
    elif item.keys() - PredictItem.model_fields.keys() and {"data", "embedding"}.isdisjoint(item):
        item = {name: item[name] for name in item.keys() & {"id"}} | {"data": item}
    if "id" in item:
        return dict(item)
    return {"id": hashlib.sha256(json_bytes(item)).hexdigest()[:24] if position is None else position, **item}


def _requests(items: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """There is always one request, so that even an empty list's answer names the model's version."""
    some: list[dict[str, Any]] = []
    size = 0
    for item in items:
        length = len(json_bytes(item))
        # A model for spans reads every word, and so takes less text.
        most = _MOST_TEXT_BYTES if "text" in item or "text" in (item.get("data") or {}) else _MOST_BYTES
        if some and (len(some) == _MOST_ITEMS or size + length > most):
            yield some
            some, size = [], 0
        some.append(item)
        size += length
    yield some
