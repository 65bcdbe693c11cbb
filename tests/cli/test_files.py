"""Files that are easily misread, from the command line or the route to the pool."""

import gzip
import io
from pathlib import Path

import pytest

from nextpick.formats.options import ReadOptions
from nextpick.images import image_size
from tests.cli.test_tables import CASES, QUIET
from tests.formats.reading import workbook
from tests.formats.samples import COCO, CONLL, annotated, box, lines, picture, span, write
from tests.support.api import ok


@pytest.fixture(params=["command", "route"])
def send(request, nextpick, client, pool, embedded):
    """Uploads a file, made first if its content is given. With `fails`, the refusal must hold that."""
    client.put_pool(pool, embedder=None, auto_select=False)

    def upload(name, content=None, fails=None, **options):
        path = write(Path(), {} if content is None else {name: content}) / name
        if request.param == "command":
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
            outcome = nextpick("upload", path, "-p", pool, "--json", *QUIET, *flags, fails=fails)
            return fails or outcome.objects()[0]
        with embedded.client() as http:
            answer = http.post(
                f"/pools/{pool}/snapshots",
                content=path.read_bytes(),
                headers={"Content-Type": "application/octet-stream"},
                params={"filename": path.name, "number_rows": True} | options,
            )
        if fails:
            assert fails in answer.json()["detail"]
        return fails or ok(answer)

    return upload


@pytest.fixture
def labels(client, pool):
    return lambda: {label.id: label.label for label in client.labels(pool)}


def test_a_mark_for_no_label_is_told_of(send, client, pool):
    (warning,) = send(CASES / "minus_one.jsonl")["warnings"]
    assert "'-1'" in warning
    assert "--unlabelled" in warning


def test_a_mark_that_is_named_is_no_label(send, client, pool):
    assert not send(CASES / "minus_one.jsonl", unlabelled="-1")["warnings"]
    assert (client.pool(pool).classes, client.pool(pool).counts.remaining) == (["0", "1"], 24)


def test_a_mark_that_is_named_too_late_is_told_of(nextpick, pool):
    upload = ["upload", CASES / "minus_one.jsonl", "-p", pool, *QUIET]
    nextpick(*upload)
    assert "-1 from before stands on 24 items" in nextpick(*upload, "--unlabelled=-1").err


def test_quantities_do_not_become_classes(send):
    rows = "".join(f"{n},text,{n}.25\n" for n in range(11))
    send("x.csv", f"id,text,label\n{rows}", fails="regression")


@pytest.mark.parametrize("mark", ["-1", "n/a", "NA", "TODO"])
def test_a_label_that_may_mean_none_must_be_explained(send, client, pool, labels, mark):
    send("x.csv", f"id,text,label\n1,a,spam\n2,b,{mark}\n", fails="--unlabelled")
    assert (client.pool(pool).classes, labels()) == ([], {})
    send("x.csv", unlabelled=mark.lower())
    assert labels() == {"1": "spam"}
    client.change_classes(pool, add=[mark])
    send("x.csv")
    assert labels() == {"1": "spam", "2": mark}


def test_a_file_of_labels_must_explain_such_a_label_too(nextpick, client, pool, labels):
    client.put_pool(pool, embedder=None, auto_select=False)
    client.upload(pool, [{"id": 1, "text": "a"}])
    write(Path(), {"x.csv": "id,label\n1,todo\n"})
    nextpick("labels", "add", "x.csv", "-p", pool, fails="--unlabelled")
    nextpick("suggestions", "add", "x.csv", "-p", pool, "--source=rule", fails="--unlabelled")
    assert client.pool(pool).classes == []


def test_a_class_may_be_typed_in_several_ways(send, client, pool):
    typed = ["Billing", "billing", "billing", "shipping ", "shipping"]
    send("x.jsonl", lines(*({"id": n, "text": "x", "label": label} for n, label in enumerate(typed))))
    assert sorted(client.pool(pool).classes) == ["billing", "shipping"]


def test_an_export_keeps_classes_that_differ_in_case(send, client, pool, labels):
    client.put_pool(first := f"{pool}-first", classes=["US", "us", "NA"], embedder=None, auto_select=False)
    client.upload(first, [{"id": name, "text": "x", "label": name} for name in ("US", "us", "NA")])
    client.export(first, exported := io.BytesIO())
    send("x.csv", exported.getvalue())
    assert labels() == {"US": "US", "us": "us", "NA": "NA"}


def test_title_and_abstract_are_the_text(send, client, pool):
    uses = send("x.csv", "Title,Abstract,Issue\nGulls,They fly.,1\nTerns,,Suppl 2\n")["columns"]
    assert [column["use"] for column in uses] == ["text", "text", "unused"]
    assert [item.data for item in client.items(pool)] == [{"text": "Gulls\n\nThey fly."}, {"text": "Terns"}]


def test_the_flag_for_the_text_may_be_repeated(nextpick, client, pool):
    write(Path(), {"x.csv": "id,subject,body\n1,Late,Where is it?\n"})
    flags = ["--text-column=subject", "--text-column=body", "--embedder=none", *QUIET]
    nextpick("upload", "x.csv", "-p", pool, *flags)
    assert next(client.items(pool)).data == {"text": "Late\n\nWhere is it?"}


@pytest.mark.parametrize(
    ("task", "label", "format"),
    [
        ("tokens", [span(0, 2, "a")], "csv"),
        ("detection", [box(1, 1, 2, 2, "a")], "parquet"),
        ("multilabel", ["a"], "csv"),
        ("regression", 2.5, "jsonl"),
    ],
)
def test_an_export_makes_a_pool_of_its_task(nextpick, client, pool, labels, task, label, format):
    client.put_pool(first := f"{pool}-first", task=task, embedder=None, auto_select=False)
    client.upload(first, [{"id": "1", "text": "Al is here", "label": label}])
    nextpick("export", "-p", first, "-o", f"x.{format}")
    assert task in nextpick("upload", f"x.{format}", "-p", pool, "--embedder=none", *QUIET).err
    assert (client.pool(pool).task, labels()) == (task, {"1": label})


def test_one_class_has_one_spelling(send, client, pool, labels):
    send(CASES / "from_pandas.csv")
    client.add_labels(pool, {"a4": 0, "a5": "1", "a6": "1.0"})
    assert (client.pool(pool).classes, labels()["a6"]) == (["0", "1"], "1")


def test_a_pool_keeps_its_own_spelling(send, client, pool, labels):
    client.change_classes(pool, add=["0.0", "1.0"])
    send(CASES / "from_pandas.csv")
    client.add_labels(pool, {"a4": 0})
    client.add_suggestions(pool, "rule", [{"id": "a5", "label": 1}])
    assert (client.pool(pool).classes, labels()["a4"], labels()["a1"]) == (["0.0", "1.0"], "0.0", "1.0")


def test_lists_of_classes_as_python_numpy_and_r_write_them(send, client, pool, labels):
    client.update_pool(pool, task="multilabel")
    send("x.tsv", "id\tlabel\n1\t['a', 'b']\n2\t['a' 'b']\n3\tc(\"a\", \"b\")\n")
    assert list(labels().values()) == [["a", "b"]] * 3
    send("y.csv", "id,label\n4,a#b\n", fails="one class or several")


def test_structure_is_not_guessed_wrongly(send, labels):
    send(CASES / "posts.tsv", fails="--quote")
    send("x.csv", "my card is lost,cards\nwhere is my parcel,post\n", fails="--header-row")
    assert send(CASES / "posts.tsv", quote="none")["items"] == 5
    assert labels() == {"1": "pos", "2": "neg", "4": "neg"}


def test_extra_keys_are_metadata(send, client, pool):
    assert send(CASES / "extra_key.jsonl")["columns"][1]["use"] == "unused"
    assert [item.metadata for item in client.items(pool)] == [
        {"meta": {"source": s}} for s in ("mail", "chat")
    ]


def test_json_lines_can_be_a_table(send, client, pool):
    rows = [
        {"colour": c, "size": s, "ripe": c == "red"} for c, s in (("red", 1), ("green", None), ("red", 2.5))
    ]
    assert [column["use"] for column in send("x.jsonl", lines(*rows))["columns"]] == [
        "category",
        "number",
        "boolean",
    ]
    assert next(client.items(pool)).data == rows[0]


def test_a_new_pool_takes_its_task_from_the_file(send, client, pool, labels):
    send("x.conll.gz", gzip.compress(CONLL.encode()))
    assert (client.pool(pool).task, client.pool(pool).classes) == ("tokens", ["person", "place"])
    send(CASES / "doccano_spans.jsonl", id_prefix="d")
    assert labels()["d1"] == [span(11, 15, "place")]


@pytest.fixture
def parquet(tmp_path):
    import datasets

    features = datasets.Features(img=datasets.Image(), label=datasets.ClassLabel(names=["dog", "cat", "eel"]))
    images = [{"bytes": picture(size), "path": None} for size in ((1600, 400), (8, 8), (8, 8))]
    datasets.Dataset.from_dict({"img": images, "label": [1, 0, -1]}, features).to_parquet(
        tmp_path / "x.parquet"
    )
    return "x.parquet"


def test_hugging_face_parquet_brings_images_and_class_names(send, client, pool, labels, parquet):
    send(parquet)
    assert (client.pool(pool).classes, labels()) == (["dog", "cat", "eel"], {"0": "cat", "1": "dog"})
    assert [image_size(item.data) for item in client.items(pool)] == [(1600, 400), (8, 8), (8, 8)]
    send(CASES / "hf_images.parquet", id_prefix="plain-", unlabelled="-1")
    assert image_size(next(client.items(pool, ["plain-0"])).data) == (64, 48)


def test_a_workbooks_line_breaks_and_an_id_that_was_passed_over(send, client, pool):
    workbook(items=[["ticket_id", "text"], ["T-1", "one_x000D_\ntwo"]]).save("x.xlsx")
    assert "'ticket_id'" in send("x.xlsx")["warnings"][0]
    assert next(client.items(pool)).data == {"text": "one\r\ntwo"}


def test_an_id_keeps_its_padding_through_an_export(send, client, pool):
    client.upload(pool, [{"id": name, "text": "x", "label": "a"} for name in ("a ", "a")])
    client.export(pool, exported := io.BytesIO())
    assert send("x.csv", exported.getvalue())["updated"] == 2


def test_a_useless_predicted_box_is_dropped(send, client, pool):
    client.update_pool(pool, task="detection", classes=["a"])
    boxes = [{"x": 0, "y": 0, "width": width, "height": 1, "probabilities": [0.5]} for width in (0, 1)]
    assert "no area" in send("x.jsonl", lines({"id": 1, "boxes": boxes}))["warnings"][0]


def test_a_rejection_of_the_only_label_is_the_other_class(nextpick, client, pool, labels):
    client.put_pool(pool, embedder=None, auto_select=False)
    client.upload(pool, [{"id": 1}, {"id": 2}])
    nextpick("labels", "add", CASES / "prodigy.jsonl", "-p", pool)
    assert labels() == {"1": "BILLING", "2": "not BILLING"}


def test_classes_and_their_descriptions_come_from_a_file(nextpick, client, pool):
    Path("intents.txt").write_text("lost card\tThe card is gone\nrefund\n")
    nextpick("pools", "create", pool, "--classes", "intents.txt")
    found = client.pool(pool)
    assert (found.classes, found.class_descriptions) == (
        ["lost card", "refund"],
        {"lost card": "The card is gone"},
    )
    nextpick("pools", "create", pool, "--classes", "absent.txt", fails="absent.txt")


def test_a_folder_with_boxes_makes_a_detection_pool_that_other_files_can_join(nextpick, client, pool, labels):
    flags = ["-p", pool, *QUIET, "--embedder=none"]
    nextpick("upload", annotated(Path("set"), "voc"), *flags, "--box-unit=fraction")
    assert (client.pool(pool).task, labels()["images/a.jpg"][0]) == (
        "detection",
        box(0.1, 0.1, 0.25, 0.4, "dog"),
    )
    results = [{"image_id": 9, "file_name": "b.jpg", "category_id": 7, "bbox": [1, 1, 5, 5], "score": 0.5}]
    write(Path(), {"results.json": results, "coco.json": COCO | {"annotations": COCO["annotations"][1:]}})
    assert "2 updated" in nextpick("upload", "results.json", "--coco-annotations=coco.json", *flags).err
    assert all(item.data["image"].startswith("data:") for item in client.items(pool))
    nextpick("labels", "add", "coco.json", "-p", pool)
    assert labels()["images/a.jpg"] == [box(0, 0, 1, 1, "cat")]


def test_images_that_are_not_beside_their_file_are_told_of(client, pool, tmp_path):
    client.put_pool(pool, embedder=None, auto_select=False)
    path = write(tmp_path, {"x.json": COCO, "a.jpg": picture()}) / "x.json"
    assert "only their paths" in client.upload_file(pool, path).warnings[-1]
    write(tmp_path, {"images/b.jpg": picture()})
    assert "only their paths" not in client.upload_file(pool, path).warnings[-1]


def test_boxes_beside_images_do_not_keep_them_from_being_classified(client, pool, tmp_path):
    client.put_pool(pool, classes=["day", "night"], embedder=None, auto_select=False)
    assert "left out" in client.upload_file(pool, annotated(tmp_path, "voc")).warnings[0]
    assert (client.pool(pool).classes, client.pool(pool).counts.remaining) == (["day", "night"], 3)


def test_without_an_embedder_a_text_is_not_called_missing(nextpick, client, pool):
    warning = nextpick("upload", CASES / "extra_key.jsonl", "-p", pool, "--embedder=none").err
    assert "neither an embedder nor embeddings" in warning
    assert "no text" not in warning


def test_a_prediction_takes_an_unseen_category_and_a_gap(nextpick, client, pool, tmp_path):
    client.put_pool(pool, auto_select=False)
    rows = [
        {"colour": ["red", "green"][n % 2], "size": f"{n / 4}", "label": f"big-{n > 19}"} for n in range(40)
    ]
    client.upload_file(
        pool, write(tmp_path, {"x.jsonl": lines(*rows)}) / "x.jsonl", read=ReadOptions(number_rows=True)
    )
    client.train(pool)
    new = [{"colour": "mauve", "size": 9.5}, {"size": 0, "colour": None}]
    assert [each.label for each in client.predict(pool, new).data] == ["big-True", "big-False"]
    write(tmp_path, {"all.csv": "Colour,size\nred,1\n", "renamed.csv": "color,size\nred,1\n"})
    assert not nextpick("model", "predict", "all.csv", "-p", pool).err
    assert "'colour'" in nextpick("model", "predict", "renamed.csv", "-p", pool).err
