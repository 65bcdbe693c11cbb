"""Fuzzes the readers of text formats, guided by coverage. It needs the extra `fuzz`.

    python -m tests.formats.fuzz -max_total_time=150 -timeout=10 -rss_limit_mb=1024 -max_len=2048

An input's first byte picks the format and its second the options. A finding is a slow or large run, an item
that cannot be stored, or an error in our own code that `read_file` has passed off as a corrupt file.
"""

import json
import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nextpick", "rispy"]):
    from nextpick.formats.batch import FormatError
    from nextpick.formats.column_kinds import fit_encoding
    from nextpick.formats.limits import Limits
    from nextpick.formats.options import ReadOptions
    from nextpick.formats.read import read_file

from tests.formats.samples import COCO, lines, write
from tests.formats.test_conventions import REFERENCES
from tests.formats.test_tools import FILES

SUFFIXES = [".csv", ".tsv", ".json", ".jsonl", ".txt", ".conll", ".ris"]
OPTIONS = [{}, {"text_column": "a,text"}, {"feature_columns": "a"}, {"header_row": 0}, {"votes": True}]
LIMITS = Limits(decompressed_bytes=2**24, block_bytes=2**22, item_bytes=2**20)
SEEDS = {name: content for name, (content, _, _) in FILES.items()}
SEEDS |= {f"{name}.txt": content for name, content in REFERENCES.items()}
SEEDS |= {
    "coco.json": COCO,
    "table.csv": 'Notes\n\nid;a;when;score;embedding\n1;1,5;2024-01-02;3;"1 2"\n2;n/a;3.2.2024;4;"3 4"\n',
    "rows.csv": "a,kind,when\n1.5,x,01/02/2024\n2,y,13/02/2024\n",
    "papers.tsv": "Title\tAbstract\tCost\nx\ty\t0\n",
    "rows.jsonl": lines({"a": 1, "b": "x", "c": True}, {"a": 2.5, "b": None, "c": [1]}),
    "items.jsonl": lines({"id": 1, "text": "x", "a": "y", "score": 1, "data": {"b": 2}}),
}


def read(content, folder):
    if len(content) < 3:
        return
    path = folder / f"input{SUFFIXES[content[0] % len(SUFFIXES)]}"
    path.write_bytes(content[2:])
    options = ReadOptions(number_rows=True, **OPTIONS[content[1] % len(OPTIONS)])
    try:
        for batch in read_file(path, None, options, LIMITS):
            json.dumps([batch.ids, batch.labels, batch.data, batch.metadata], allow_nan=False)
            if batch.table:
                fit_encoding(batch.table)
    except FormatError as error:
        cause = error.__cause__
        if "truncated, corrupt" in str(error) and "nextpick" in _raised_in(cause):
            raise cause from None


def _raised_in(error):
    return Path(traceback.extract_tb(error.__traceback__)[-1].filename).parts[-4:]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = write(Path(name), {f"corpus/{seed}": content for seed, content in SEEDS.items()})
        for path in (folder / "corpus").iterdir():
            path.write_bytes(bytes([SUFFIXES.index(path.suffix), 0]) + path.read_bytes())
        atheris.Setup([*sys.argv, str(folder / "corpus")], lambda content: read(content, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
