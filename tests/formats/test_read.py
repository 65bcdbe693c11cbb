import contextlib
import errno
import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.formats.batch import FormatError
from nextpick.formats.read import MEDIA_TYPES, READERS, SUFFIXES
from nextpick.formats.records import BOX_FIELDS, FIELDS, batch_from_records
from tests.formats.reading import arrow_file, npz_file, plain, read, refusal, text_file, workbook, xlsx_file

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 50))
)
COLUMNS = {"id": ["a", "b"], "embedding": [[0.5, 1.0], [2.0, 3.0]], "label": ["x", "y"]}
ITEMS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
CELLS = [list(COLUMNS), *([str(value) for value in item.values()] for item in ITEMS)]
WRITERS = {
    "npz": lambda to: npz_file(to, ids=COLUMNS["id"], embeddings=COLUMNS["embedding"], labels=["x", "y"]),
    "parquet": lambda to: arrow_file(to, "parquet", COLUMNS),
    "arrow file": lambda to: arrow_file(to, "file", COLUMNS),
    "arrow stream": lambda to: arrow_file(to, "stream-zstd", COLUMNS),
    "xlsx": lambda to: xlsx_file(to, workbook(Items=CELLS)),
    "json": lambda to: text_file(to / "x.json", json.dumps(ITEMS)),
    "jsonl": lambda to: text_file(to / "x.jsonl", "\n".join(map(json.dumps, ITEMS))),
    "tsv": lambda to: text_file(to / "x.tsv", "\n".join(map("\t".join, CELLS))),
}
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.sampled_from("a \0\ud800"), max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(BOX_FIELDS), inner),
    max_leaves=6,
)


def assert_storable(items):
    stored = json.dumps(items, allow_nan=False, ensure_ascii=False).encode()
    # A message may spell out an escape; its backslash then comes doubled.
    assert b"\\u0000" not in stored.replace(b"\\\\", b"")


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_items(tmp_path, kind):
    assert read(WRITERS[kind](tmp_path)) == ITEMS


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind not in ("jsonl", "tsv")])
def test_a_truncated_file_never_passes_for_a_shorter_one(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 40).astype(int):
        path.write_bytes(whole[:length])
        assert refusal(path).code == "invalid_file"


@pytest.mark.parametrize("kind", WRITERS)
def test_a_corrupt_file_gives_storable_items_or_a_storable_message(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    whole = path.read_bytes()

    @SEEDED
    @given(st.dictionaries(st.integers(0, len(whole) - 1), st.integers(0, 255), min_size=1, max_size=3))
    def check(changes):
        path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(whole)))
        try:
            found = read(path)
        except FormatError as error:
            found = [str(error), error.item, error.field]
        assert_storable(found)

    check()


@settings(SEEDED, max_examples=4 * SEEDED.max_examples)
@given(st.sampled_from(FIELDS), JSON_VALUES)
def test_any_json_in_any_field_is_stored_or_refused(field, value):
    with contextlib.suppress(FormatError):
        assert_storable(plain(batch_from_records([{"id": "a", field: value}])))


def test_an_unknown_suffix_and_a_missing_file(tmp_path):
    assert "--format" in str(refusal(text_file(tmp_path / "x.dat", "id\na\n")))
    assert read(tmp_path / "x.dat", "csv") == [{"id": "a"}]
    assert "No such file" in str(refusal(tmp_path / "x.npz"))


def test_a_full_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", full)
    with pytest.raises(OSError, match="No space"):
        read(npz_file(tmp_path, ids=[1, 2], embeddings=np.eye(2, order="F")))


def test_every_name_leads_to_a_reader():
    assert {*MEDIA_TYPES.values(), *SUFFIXES.values()} <= READERS.keys()
