"""A number for an item."""

import re
from statistics import median
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from nextpick_server.tasks.task import LabelRules


def _number_in_cell(cell: Any) -> Any:
    """Readers keep a label as it is written, since it may name a class."""
    if not isinstance(cell, str):
        return cell
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell.strip()):
        raise ValueError(f"the comma in {cell!r} could mark decimals or thousands. Use a point, or no mark")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a plain number") from None


NUMBER = LabelRules(
    shape="a number",
    adapter=TypeAdapter(Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]),
    rename=lambda label, _: label,
    consensus=lambda labels, _: median(labels),
    from_cell=_number_in_cell,
)
