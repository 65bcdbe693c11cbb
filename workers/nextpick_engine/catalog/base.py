"""The catalog's record, and the options that every strategy takes."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from nextpick.tasks import TASK_SPECS

TASKS = tuple(TASK_SPECS)
Aggregate = Literal["sum", "mean", "max"]
SpaceName = Literal["embedding", "probabilities", "pca"]


def option(default: Any, description: str, **bounds: float) -> Any:
    """A parameter with its help text and any of the bounds `ge`, `gt`, `le` and `lt`."""
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True, kw_only=True)
class Params:
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    min_distance: float = option(
        0.0,
        "Pick no item closer than this to a labelled item, a leased item or another pick. "
        "Euclidean, in the units of the embeddings.",
        ge=0,
    )
    balance_by: str | None = option(
        None, "Share the batch equally among the values of `predicted_class` or of `metadata.FIELD`."
    )
    budget: float | None = option(
        None, "The most that the picks may cost together. The batch size still bounds their number.", gt=0
    )
    aggregate: Aggregate | None = option(
        None,
        "How the uncertainties of an item's boxes, tokens, cells or multi-label classes make one. "
        "By default boxes are summed and the others averaged.",
    )

    def __post_init__(self) -> None:
        if self.balance_by is not None and not re.fullmatch(r"predicted_class|metadata\..+", self.balance_by):
            raise ValueError("balance_by must be 'predicted_class' or 'metadata.FIELD'")


@dataclass(frozen=True, kw_only=True)
class SpaceParams(Params):
    space: SpaceName = option(
        "embedding",
        "Where distances are measured: on the embeddings, on the class probabilities, "
        "or on as many principal components as there are classes.",
    )


@dataclass(frozen=True, kw_only=True)
class Strategy:
    name: str
    summary: str
    source: str
    params: type[Params] = Params
    needs: tuple[str, ...] = ()
    """Of `embeddings`, `probabilities` and `scores`."""
    tasks: tuple[str, ...] = TASKS
    function: str
    """`module:function` under `nextpick_engine.strategies`. It is a name, so that the catalog needs no torch.

    The function takes the context and the parameters, and fills `context.batch`.
    """
