"""Each data set is loaded by the library that it is meant for."""

import io
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from tests.cli.test_tables import QUIET
from tests.formats.reading import read
from tests.formats.samples import BOXES, CONLL, annotated, box, picture, span, voc, write
from tests.support.api import refused

TEXTS = {"1": "Ada's in  New York.\n", "2": "nobody"}
SPANS = {"1": [span(0, 3, "person"), span(10, 13, "word"), span(10, 18, "place")], "2": []}


@pytest.fixture
def upload(nextpick, pool):
    return lambda *arguments: nextpick("upload", *arguments, "-p", pool, "--embedder=none", *QUIET)


@pytest.fixture
def export(nextpick, pool):
    def run(format, *flags, to="out", **expected):
        run.outcome = nextpick("export", "-p", pool, "--format", format, "-o", to, *flags, **expected)
        return Path(to)

    return run


@pytest.fixture
def entities(client, pool):
    client.put_pool(pool, task="tokens", embedder=None, auto_select=False)
    client.upload(pool, [{"id": item, "text": TEXTS[item], "label": SPANS[item]} for item in TEXTS])


def load_dataset(folder):
    import datasets

    with mock.patch.object(datasets.config, "HF_HUB_OFFLINE", True):
        return datasets.load_dataset(str(folder.resolve()), cache_dir="cache")


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_boxes_come_out_as_they_went_in(upload, export, format):
    from globox import AnnotationSet

    upload(annotated(Path("set"), "voc"))
    out = export(format)
    assert {Path(item["id"]).stem: item["label"] for item in read(out)} == BOXES
    assert next(out.rglob("a.jpg")).read_bytes() == picture()
    if format == "yolo":
        loaded = AnnotationSet.from_yolo_v5(out / "labels/train", image_folder=out / "images/train")
        loaded.map_labels({"0": "cat", "1": "dog"})
    elif format == "voc":
        # globox takes the corners as they stand, and VOC counts pixels from 1.
        corners = [b.ltrb for b in AnnotationSet.from_pascal_voc(out / "Annotations")["a.jpg"].boxes]
        assert corners == [(21, 11, 70, 50), (1, 1, 200, 100)]
        return
    else:
        from pycocotools.coco import COCO

        coco = COCO(out / "annotations/instances_train.json")
        assert [box(*a["bbox"], coco.cats[a["category_id"]]["name"]) for a in coco.imgToAnns[1]] == BOXES["a"]
        loaded = AnnotationSet.from_coco(out / "annotations/instances_train.json")
    assert [box(*(round(side, 4) for side in b.ltwh), b.label) for b in loaded["a.jpg"].boxes] == BOXES["a"]


def test_a_box_means_the_same_after_its_image_was_shrunk(upload, export):
    boxes, original = [box(1200, 100, 400, 300, "dog")], picture((1600, 400))
    upload(write(Path("set"), {"a.jpg": original, "a.xml": voc(boxes, (1600, 400))}))
    assert read(export("yolo"))[0]["label"] == boxes
    assert Image.open("out/images/train/a.jpg").size == (1600, 400)
    assert "--images" in export.outcome.err
    assert (export("voc", "--images=set", to="sharp") / "JPEGImages/a.jpg").read_bytes() == original
    (row,) = load_dataset(export("huggingface", to="hub"))["train"]
    assert (row["image"].size, row["objects"]) == (
        (1600, 400),
        {"bbox": [[1200, 100, 400, 300]], "category": [0]},
    )


def test_conll_comes_out_as_it_went_in(upload, export):
    from spacy.training.converters import conll_ner_to_docs

    upload(write(Path(), {"in.conll": CONLL}) / "in.conll")
    text = export("conll", to="out.conll").read_text()
    assert text == CONLL
    documents = conll_ner_to_docs(text, n_sents=1, no_print=True)
    assert [entity.text for document in documents for entity in document.ents] == ["New York", "Ada", "Bo"]


def test_spacy_gets_the_exact_text_and_spans(entities, export):
    import spacy

    path = export("spacy") / "train.spacy"
    first, second = (example.reference for example in spacy.training.Corpus(path)(spacy.blank("en")))
    assert [first.text, second.text] == list(TEXTS.values())
    assert [span(s.start_char, s.end_char, s.label_) for s in first.spans["sc"]] == SPANS["1"]
    assert [entity.text for entity in first.ents] == ["Ada", "New York"]
    assert {token.ent_iob_ for token in second} == {"O"}


def test_hugging_face_gets_tokens_and_named_tags(entities, export):
    loaded = load_dataset(export("huggingface"))["train"]
    tags = loaded.features["ner_tags"].feature.int2str(loaded[0]["ner_tags"])
    assert loaded[0]["tokens"] == ["Ada", "'", "s", "in", "New", "York", "."]
    assert tags == ["B-person", "O", "O", "O", "B-place", "I-place", "O"]
    assert "overlap" in export.outcome.err
    loaded.remove_columns(["text", "label"]).to_parquet("tags.parquet")
    assert read(Path("tags.parquet"))[0]["label"] == [span(0, 3, "person"), span(11, 19, "place")]


@pytest.mark.parametrize("task", ["classification", "tokens"])
def test_the_holdout_is_the_test_split_or_is_left_out(client, pool, export, task):
    from sklearn.datasets import load_files

    client.put_pool(pool, task=task, embedder=None, strategy="random", holdout_share=0.3)
    client.upload(pool, [{"id": f"../{n}", "text": str(n)} for n in range(20)])
    items = client.next(pool, "a", 20, wait=60).data
    names = {item.id: "a/b" if int(item.id[3:]) % 2 else "c" for item in items}
    client.add_labels(
        pool, {i: [span(0, 1, name)] if task == "tokens" else name for i, name in names.items()}
    )
    held = {item.id for item in items if item.holdout}
    loaded = load_dataset(export("huggingface"))
    assert {split: set(rows["id"]) for split, rows in loaded.items()} == {
        "test": held,
        "train": {*names} - held,
    }
    if task == "tokens":
        export("conll", to="x.conll")
        assert Path("x-test.conll").read_text().count("\n\n") == len(held)
        return
    assert all(
        loaded["test"].features["label"].int2str(row["label"]) == names[row["id"]] for row in loaded["test"]
    )
    out = export("folders", "--no-holdout", to="folders")
    assert [path.name for path in out.iterdir()] == ["train"]
    files = load_files(out / "train", encoding="utf-8")
    found = {f"../{text}": files.target_names[n] for text, n in zip(files.data, files.target, strict=True)}
    assert found == {item: name.replace("/", "%2F") for item, name in names.items() if item not in held}


def test_an_export_that_cannot_be_right_is_refused(client, pool, export):
    client.put_pool(pool, task="detection", embedder=None, auto_select=False)
    client.upload(pool, [{"id": "a", "image": "a.jpg", "label": BOXES["a"]}])
    export("conll", fails="coco, yolo, voc")
    export("coco", fails="--box-unit")
    client.update_pool(pool, box_unit="pixels")
    export("coco", fails="size of image 'a'")
    assert not list(Path().iterdir())
    export("coco", to=write(Path("full"), {"old.txt": ""}), fails="in the way")


def test_the_route_gives_a_zip_file(upload, embedded, pool):
    upload(annotated(Path("set"), "coco"))
    with embedded.client() as http:
        refused(http.get(f"/pools/{pool}/export", params={"format": "conll"}), 422, "wrong_task")
        answer = http.get(f"/pools/{pool}/export", params={"format": "yolo"})
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall("out")
    assert [item["label"] for item in read(Path("out"))] == list(BOXES.values())


def test_conditions_that_unlabelled_items_meet_give_a_data_set_of_the_labelled_ones(upload, export):
    Path("rows.csv").write_text("id,text,label\na,red apple,fruit\nb,red car,\nc,green pear,fruit\n")
    upload("rows.csv")
    assert [path.name for path in export("folders", "--search", "red").rglob("*.txt")] == ["a.txt"]
