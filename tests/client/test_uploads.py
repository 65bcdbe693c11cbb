import base64
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from nextpick.client import arrow, errors, local_images, parts
from nextpick.formats import limits
from nextpick.formats.batch import FormatError
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file
from tests.client.test_connection import lose_answer
from tests.formats.reading import read, text_file
from tests.support.api import blobs


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    monkeypatch.setattr(local_images, "PART_BYTES", 2000)
    monkeypatch.setattr(limits, "BATCH_ITEMS", 10)


def test_arrays_arrive_as_they_were_given(client, pool):
    snapshot = client.upload_arrays(
        pool,
        np.arange(3),
        embeddings=np.eye(3, dtype=np.float16).T,
        probabilities=[[0.9, 0.1], [0.5, 0.5], [0.3, 0.7]],
        labels=np.array([7, np.nan, np.nan]),
        data=({"text": text} for text in np.array(["é\n", "b", "c"])),
        metadata=[{"n": np.int64(1)}, None, {"n": 0.5}],
        classes=np.array([7, 8]),
        embedding_space="v1",
    )
    assert (snapshot.added, snapshot.labels_applied) == (3, 1)
    assert [(item.id, item.label, item.data["text"], item.metadata) for item in client.items(pool)] == [
        ("0", "7", "é\n", {"n": 1}),
        ("1", None, "b", None),
        ("2", None, "c", {"n": 0.5}),
    ]
    assert client.pool(pool).embedding_space.name == "v1"
    picks = client.select(pool, strategy="margin")
    assert [pick.id for pick in picks] == ["1", "2"]
    assert picks[1].prediction == "8"


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"embeddings": np.ones((3, 2))}, "2 ids, but embeddings has 3 rows"),
        ({"embeddings": np.ones(2)}, r"shape \(items, values\)"),
        ({"embeddings": [[1], [1, 2]]}, "rows differ in length"),
        ({"labels": "ab"}, "labels must be a list"),
        ({"data": [{"at": object()}, None]}, "cannot be sent as JSON"),
    ],
)
def test_arrays_that_do_not_fit_are_named(client, pool, arrays, cause):
    with pytest.raises(errors.BadArgument, match=cause):
        client.upload_arrays(pool, ["a", "b"], **arrays)


def test_labels_of_another_task_are_refused_and_not_taken_for_class_names(client, pool):
    with pytest.raises(errors.Invalid, match="name of a class"):
        client.upload_arrays(pool, ["a", "b"], labels=[["x"], ["x", "y"]])


def test_a_big_upload_goes_in_parts_and_makes_one_version(client, pool, wire, small_parts):
    sent = []
    wire.faults = [lose_answer, lose_answer, None, None, lose_answer]
    assert (
        client.upload_arrays(pool, range(35), embeddings=np.ones((35, 2)), progress=sent.append).version == 1
    )
    assert sent == [10, 20, 30, 35]
    snapshot = client.upload(pool, iter(blobs(40)), mode="replace", progress=sent.append)
    assert (snapshot.version, snapshot.added, snapshot.removed) == (2, 40, 35)
    assert len(sent) > 6


def test_a_fault_in_the_last_part_changes_nothing(client, pool, wire, small_parts):
    embeddings = np.ones((35, 2))
    embeddings[34, 1] = 1e39
    with pytest.raises(errors.Invalid) as raised:
        client.upload_arrays(pool, range(35), embeddings=embeddings)
    assert (raised.value.item, wire.requests[-1].method) == ("34", "DELETE")

    def interrupted():
        yield from blobs(60)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.upload(pool, interrupted())
    assert wire.requests[-1].method == "DELETE"
    assert (client.pool(pool).version, list(client.items(pool))) == (0, [])


BOX = {"x": 1, "y": 2, "width": 3, "height": 4, "probabilities": [0.25, 0.5]}
RECORDS = [
    {"id": "007", "embedding": [1, 2], "label": "NA", "text": " é ", "metadata": {"tags": ["a", None]}},
    {"id": "b", "probabilities": [0.5, 0.5], "score": -1, "cost": 2, "spread": 0},
    {"id": "c", "boxes": [BOX | {"embedding": [1, 0]}, BOX | {"embedding": [0, 1]}]},
    {"id": "d", "boxes": [], "token_probabilities": [[1, 0], [0.25, 0.75]]},
    {"id": "e", "boxes": [BOX], "token_probabilities": []},
    {"id": "f", "cell_probabilities": [[[1, 0], [0, 1]]], "cell_embeddings": [[[3], [4]]]},
]


@pytest.mark.parametrize("records", [RECORDS, *([record] for record in RECORDS)])
def test_every_field_survives_the_way_to_the_service(tmp_path, records):
    source = text_file(tmp_path / "items.json", json.dumps(records))
    (part,) = arrow.batch_parts(read_file(source))
    (tmp_path / "part.arrow").write_bytes(part.content)
    assert read(tmp_path / "part.arrow", **part.query) == read(source)


def test_features_go_in_one_file_so_that_all_rows_set_their_scale(tmp_path, small_parts):
    columns = {"key": range(30), "id": range(30, 60), "a, b": [None, *range(29)], "y": [None] * 29 + ["z"]}
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    found = list(read_file(tmp_path / "rows.parquet", options=ReadOptions(id_column="key", label_column="y")))
    (part,) = arrow.batch_parts(found)
    (tmp_path / "part.arrow").write_bytes(part.content)
    sent = list(read_file(tmp_path / "part.arrow", options=ReadOptions(**part.query)))
    assert len(found) > 1
    assert (sent[0].table.numeric, sent[-1].labels[-1]) == (["id", "a, b"], "z")
    assert [np.nanmean(sent[0].table.sample[name]) for name in ("id", "a, b")] == pytest.approx([44.5, 14])


def test_a_file_is_read_with_its_options_and_its_own_row_numbers(client, pool, tmp_path):
    path = text_file(tmp_path / "rows.csv", "key;x;note\na;1,5;n\n;2,5;m\n")
    with pytest.raises(FormatError, match="row 3"):
        client.upload_file(pool, path, read=ReadOptions(id_column="key"))
    assert client.upload_file(pool, path, read=ReadOptions(id_column="note")).added == 2
    assert client.pool(pool).embedding_space.dimension == 1


def test_images_travel_inside_their_items(client, pool, tmp_path, small_parts):
    for number in range(40):
        Image.new("L", (4, 4), number).save(tmp_path / f"{number:02}.png")
    sent = []
    client.upload_file(pool, tmp_path, progress=sent.append)
    assert sent == [32, 40]
    for item in client.items(pool):
        image = Image.open(io.BytesIO(base64.b64decode(item.data["image"].partition(",")[2])))
        assert image.getpixel((0, 0)) == int(item.id[:2])
    client.upload_file(pool, tmp_path, image_paths=True)
    assert next(client.items(pool)).data == {"image": str(tmp_path / "00.png")}


def test_a_table_sends_only_images_from_its_own_folder(client, pool, tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("set/in.png", "out.png"):
        Image.new("L", (4, 4)).save(tmp_path / name)
    others = ["../out.png", str(tmp_path / "out.png"), "rows.csv", "gone.png"]
    rows = "".join(f"{number},{name}\n" for number, name in enumerate(["in.png", *others]))
    client.upload_file(pool, text_file(tmp_path / "set/rows.csv", f"id,image\n{rows}"))
    first, *rest = (item.data["image"] for item in client.items(pool))
    assert first.startswith("data:image/png")
    assert rest == others


def test_thousands_of_classes_name_the_probability_columns(client, pool):
    classes = [f"a class with a long name, number {number}" for number in range(3000)]
    client.upload_arrays(pool, ["a"], probabilities=np.eye(1, 3000, 2), classes=iter(classes))
    client.upload(pool, [{"id": "b", "probabilities": np.eye(1, 3000)[0]}], classes=classes[::-1])
    predictions = {pick.id: pick.prediction for pick in client.select(pool, strategy="margin")}
    assert predictions == {"a": classes[2], "b": classes[-1]}
