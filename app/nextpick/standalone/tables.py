"""Encodes a table's rows as an exported card says."""

import json
from functools import partial
from pathlib import Path

from nextpick.formats.row_vectors import Feature, encode_rows
from nextpick.standalone.runtime import CARD_FILE, Encoder


def row_encoder(folder: Path) -> Encoder:
    table = json.loads((folder / CARD_FILE).read_bytes())["table"]
    return partial(encode_rows, [Feature(**feature) for feature in table["features"]])
