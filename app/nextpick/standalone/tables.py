"""Encodes a table's rows as an exported card says."""

import json
from collections.abc import Mapping
from pathlib import Path

from nextpick.formats.row_vectors import Feature, encode_rows
from nextpick.standalone.columns import with_input
from nextpick.standalone.runtime import CARD_FILE, Encoder


def row_encoder(folder: Path) -> Encoder:
    card = json.loads((folder / CARD_FILE).read_bytes())
    features = [Feature(**feature) for feature in card["table"]["features"]]
    texts = card.get("input_columns") or []
    return lambda rows: encode_rows(
        features,
        [with_input(row, "text", texts) if texts and isinstance(row, Mapping) else row for row in rows],
    )
