from typing import Literal

from pydantic import Field

from nextpick.schemas.items import ItemFilter

Format = Literal["csv", "jsonl", "parquet"]


class ExportQuery(ItemFilter):
    """With any condition, a table has the items that meet it, labelled or not."""

    format: Literal[Format, "huggingface", "conll", "coco", "yolo", "voc", "folders"] = Field(
        "csv", description="All but the first three are a ZIP file, with the holdout as the test split."
    )
    predictions: bool = Field(False, description="Add the unlabelled items, with a prediction.")
    holdout: bool = Field(True, description="False leaves the holdout out, as a training set must.")
    machine_labels: bool = Field(
        False, description="Add those of the goal `finish`, and a column `source`: person or machine."
    )
    wait: float = Field(60, ge=0, le=60, description="Seconds to wait for predictions that are up to date.")
