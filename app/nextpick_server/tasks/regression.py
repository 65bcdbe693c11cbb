"""A number for an item."""

from statistics import median
from typing import Annotated

from pydantic import Field, TypeAdapter

from nextpick_server.tasks.task import Task

REGRESSION = Task(
    shape="a number",
    adapter=TypeAdapter(Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]),
    outputs=frozenset({"spread"}),
    classes_of=lambda _: [],
    rename=lambda label, _: label,
    consensus=median,
    from_cell=lambda cell: float(cell) if isinstance(cell, str) else cell,
)
