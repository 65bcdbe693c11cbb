"""Files as databases, spreadsheets and other tools write them."""

import io

import pyarrow as pa
import pytest
from PIL import Image

from nextpick.formats.batch import FormatError
from nextpick.formats.label_cells import check_new_classes, respelled
from tests.formats.reading import arrow_file, batches, read, refusal
from tests.formats.samples import COCO, box, lines, picture, span, write

GULLS = "On gulls\n\nThey fly far."


@pytest.fixture
def file(tmp_path):
    return lambda name, content: write(tmp_path, {name: content}) / name


def texts(path, **options):
    return [item.get("data", {}).get("text") for item in read(path, number_rows=True, **options)]


REFERENCES = {
    "ris": "TY  - JOUR\nID  - 7\nTI  - On gulls\nAB  - They fly\nAB  - far.\nER  - \n\n",
    "pubmed": "PMID- 7\nOWN - NLM\nSTAT- MEDLINE\nTI  - On gulls\nAB  - They fly\n      far.\nFAU - A, B\n\n",
    "pasted": "PMID- 7\nTI\xa0\xa0-\xa0On gulls\nAB  – They fly far.\n\n",
    "wos": "FN WoS\nVR 1.0\nPT J\nAU A, B\nTI On\n   gulls\nAB They fly far.\nID BIRDS\nER\n\nEF\n",
    "endnote": "%0 Journal Article\n%A A, B\n%T On gulls\n%X They fly\nfar.\n\n",
    "refworks": "RT Journal Article\nID 7\nT1 On gulls\nAB They fly far.\n\n",
    "cochrane": "Record #1 of 1\nID: CN-7\nTI: On gulls\nAB: They fly far.\n\n",
    "ovid": "<1>\nUI  - 7\nTI  - On gulls\nAB  - They fly far.\n\n",
}


@pytest.mark.parametrize("name", ["x.txt", "x.ris"])
@pytest.mark.parametrize("database", REFERENCES)
def test_a_tagged_export_gives_its_references(file, database, name):
    part = "\ufeff" + REFERENCES[database].replace("\n", "\r\n")
    assert texts(file(name, part * 3)) == [GULLS] * 3


def test_a_records_number_is_no_id_unless_it_is_named(file):
    path = file("x.ris", REFERENCES["ris"])
    assert refusal(path).field == "id"
    assert read(path, number_rows=True)[0]["metadata"]["record_number"] == "7"
    assert read(path, id_column="id")[0]["id"] == "7"
    assert refusal(file("x.conll", "# sent_id = 1\nHi\tO\n")).field == "id"
    assert read(file("x.conll", "# sent_id = news-1\nHi\tO\n"))[0]["id"] == "news-1"


@pytest.mark.parametrize(
    "content",
    [
        "@article{a1,\n  title={On gulls},\n}\n",
        '<?xml version="1.0"?>\n<records>\n</records>\n',
        "Title: On gulls\nAuthor: A\nYear: 2020\n\n" * 3,
        "Date,Who,Message\n2024-01-01,a,hello\n2024-01-02,b,bye\n",
        "__label__a hello\n__label__b bye\n",
    ],
)
def test_a_structured_file_is_not_read_as_an_item_a_line(file, content):
    path = file("x.txt", content)
    assert "--format" in str(refusal(path, number_rows=True))
    assert len(texts(path, format="text")) == len(list(filter(None, content.split("\n"))))


@pytest.mark.parametrize(
    "content",
    [
        "Hello, you\nWell, no\nYes, please\n",
        "Agent: Hi\nCaller: Hello\n" * 9,
        '["quoted"] he said\nand left\n',
    ],
)
def test_prose_is_still_an_item_a_line(file, content):
    assert texts(file("x.txt", content)) == content.splitlines()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", "Title,Abstract,Issue\nOn gulls,They fly far.,1\nOn terns,,Suppl 2\n,Just so.,3\n"),
        ("x.txt", "PT\tTI\tAB\nJ\tOn gulls\tThey fly far.\nJ\tOn terns\t\nJ\t\tJust so.\n"),
        ("x.csv", "Abstract Note;Title;Pages\nThey fly far.;On gulls;1\n;On terns;5%\nJust so.;;3\n"),
        (
            "x.txt",
            [
                {"title": "On gulls", "abstract": "They fly far."},
                {"title": "On terns"},
                {"abstract": "Just so."},
            ],
        ),
    ],
)
def test_title_and_abstract_are_the_text(file, name, content):
    assert texts(file(name, content)) == [GULLS, "On terns", "Just so."]


def test_named_columns_are_joined_in_their_order(file, tmp_path):
    row = {"id": "a", "text": "They fly far.", "Subject": "On gulls", "n": 1}
    for path in (
        file("x.csv", "id,text,Subject,n\na,They fly far.,On gulls,1\n"),
        file("x.jsonl", lines(row)),
        file("studio.json", [{"id": 1, "data": row, "annotations": []}]),
        arrow_file(tmp_path, "parquet", {name: [cell] for name, cell in row.items()}),
    ):
        assert texts(path, text_column="Subject, text") == [GULLS]
    for name in ("x.csv", "x.jsonl"):
        (batch,) = batches(tmp_path / name, text_column="subject,text", feature_columns="n")
        assert batch.table.cells.to_pylist() == [{"n": 1, "text": GULLS}]
        assert "'body'" in str(refusal(tmp_path / name, text_column="Subject,body"))
    assert texts(file("x.csv", 'id,"Who, why"\na,b\n'), text_column="Who, why") == ["b"]


def test_what_an_export_says_of_its_labels_is_no_feature(file):
    path = file("x.csv", "id,size,votes,labelled_at,picked_by,split\na,2,1,2026-01-01,holdout,test\n")
    (batch,) = batches(path)
    assert (batch.table.cells.schema.names, batch.metadata[0]["split"]) == (["size"], "test")


def test_a_persons_title_is_no_text(file):
    assert texts(file("x.csv", "Title,Age\nMr,30\nMs,40\n")) == [None, None]


@pytest.mark.parametrize(
    ("name", "content", "kept"),
    [
        ("x.csv", "text,Note,note\na,b,c\n", {"Note": "b", "note (2)": "c"}),
        (
            "x.csv",
            "text,Cost,Score,Data\na,0,high,3/1/2026\n",
            {"Cost": 0, "Score": "high", "Data": "3/1/2026"},
        ),
        ("x.csv", "text,note\na,b\0c\n", {"note": "bc"}),
        (
            "x.csv",
            f"text,n,cited\na,1,{'x' * 2**20}\n",
            {"n": 1, "cited": "(1,048,588 bytes, too long to keep)"},
        ),
        ("x.jsonl", '{"text": "a", "score": "high", "v": [NaN]}', {"score": "high", "v": [None]}),
    ],
    ids=range(5),
)
def test_an_unused_column_never_refuses_a_file(file, name, content, kept):
    assert read(file(name, content), number_rows=True) == [
        {"id": "0", "data": {"text": "a"}, "metadata": kept}
    ]


def test_unused_bytes_and_an_ignored_label_refuse_nothing(tmp_path):
    path = arrow_file(
        tmp_path, "parquet", {"id": ["a"], "text": ["b"], "label": [1], "raw": pa.array([b"\xff"])}
    )
    (item,) = read(path, column_types="label:ignore")
    assert ("label" in item, item["metadata"]) == (False, {"label": 1, "raw": "(1 bytes, not kept)"})


def test_a_score_that_fits_stays_a_score(file):
    for path in (
        file("x.csv", 'id,text,score\na,b,"0,5"\n'),
        file("x.json", [{"id": 1, "text": "b", "score": 0.5}]),
    ):
        assert read(path)[0]["score"] == 0.5


@pytest.mark.parametrize(
    "content",
    [
        "Record,Keywords,Year\nR-0,a; data; c,2015\nR-1,a; b; c,2016\nR-2,a; data; c,2017\n",
        "Name,Kind\nlogo,image\nnote,text\n",
        "Name,Kind,Role\nlogo,image,label\nnote,text,data\n",
        "Country,2019,2020\nPeru,3,4\nChad,5,6\n",
        "What did you like most,Sent\nthe sea and the sun,2024-01-01\nnot much at all,2024-01-02\n",
        "What did you like most,Team\n" + "the sea and the sun,red\n" * 4,
        "Other,Count\nOther,1\nSome,\n",
    ],
)
def test_a_plain_header_is_row_one(file, content):
    (batch,) = batches(file("x.csv", content), number_rows=True)
    header, *rows = content.splitlines()
    assert (list(batch.headings), len(batch.ids)) == (header.split(","), len(rows))


@pytest.mark.parametrize("given", [[[18, 22], [26, 31]], [[16, 20], [24, 29]]])
def test_doccanos_offsets_count_utf16_units_and_a_scripts_characters(file, given):
    text = "😀😀 We flew from Lima to Quito today"
    (item,) = read(file("x.jsonl", lines({"id": 1, "text": text, "label": [[*s, "place"] for s in given]})))
    assert [text[part["start"] : part["end"]] for part in item["label"]] == ["Lima", "Quito"]


def labels(file, *answers):
    records = [{"text": "x", "_input_hash": n, "answer": "accept"} | one for n, one in enumerate(answers)]
    return batches(file("x.jsonl", lines(*records)))[0].labels


def test_with_one_label_a_rejection_is_the_negative_example(file):
    answers = [{"label": "SPAM", "answer": answer} for answer in ("accept", "reject", "ignore")]
    assert labels(file, *answers) == ["SPAM", "not SPAM", None]
    assert labels(file, *answers, {"label": "spam "}) == ["SPAM", "not SPAM", None, "SPAM"]
    assert labels(file, *answers, {"label": "HAM"}) == ["SPAM", None, None, "HAM"]


def test_each_sitting_has_its_own_options_and_marks(file):
    sittings = [{"options": [{"id": 0, "text": name}], "accept": [0]} for name in ("cat", "dog")]
    assert labels(file, *sittings) == ["cat", "dog"]
    spans = [span(0, 1, "a"), span(0, 1, "b") | {"answer": "reject"}]
    assert labels(file, {"spans": spans}) == [[span(0, 1, "a")]]


def test_each_yolo_folder_has_its_own_classes(tmp_path):
    for day, names in (("monday", "cat\ndog"), ("tuesday", "dog\neel")):
        files = {"images/1.jpg": picture(), "labels/1.txt": "0 .5 .5 1 1", "labels/classes.txt": names}
        write(tmp_path / day, files)
    (batch,) = batches(tmp_path)
    assert ([own[0]["label"] for own in batch.labels], batch.label_classes) == (
        ["cat", "dog"],
        ["cat", "dog", "eel"],
    )


def test_a_parent_category_is_no_class(file):
    categories = [
        {"id": 0, "name": "pets", "supercategory": "none"},
        {"id": 9, "name": "eel", "supercategory": "eel"},
    ]
    categories += [entry | {"supercategory": "pets"} for entry in COCO["categories"]]
    path = file("x.json", COCO | {"categories": categories})
    assert batches(path)[0].label_classes == ["eel", "cat", "dog"]
    results = file("r.json", [{"image_id": 0, "category_id": 3, "bbox": [0, 0, 1, 1], "score": 0.5}])
    assert batches(results, "coco", coco_annotations=str(path))[0].classes == ["cat", "dog", "eel"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_on_the_stored_frame_turn_with_the_photograph(tmp_path, orientation):
    from nextpick.images import decode_image

    image, exif = Image.new("L", (200, 100)), Image.Exif()
    image.paste(255, (16, 8, 64, 40))
    exif[0x0112] = orientation
    image.save(content := io.BytesIO(), "JPEG", exif=exif)
    drawn = [{"image_id": 0, "category_id": 3, "bbox": [16, 8, 48, 32]}]
    (item,) = read(write(tmp_path, {"a.jpg": content.getvalue(), "x.json": COCO | {"annotations": drawn}}))
    left, top, right, bottom = decode_image(content.getvalue()).point(lambda v: 255 * (v > 127)).getbbox()
    assert item["label"] == [box(left, top, right - left, bottom - top, "cat")]
    assert (item["data"]["image_width"], item["data"]["image_height"]) == (100, 200)
    assert "turned" in str(refusal(write(tmp_path, {"a.jpg": picture((100, 200))})))


def test_vocs_corners_count_from_one_and_belong_to_the_box(tmp_path):
    corners = "<xmin>1</xmin><ymin>11</ymin><xmax>200</xmax><ymax>11</ymax>"
    xml = f"<annotation><object><name>a</name><bndbox>{corners}</bndbox></object></annotation>"
    assert read(write(tmp_path, {"a.jpg": picture(), "a.xml": xml}))[0]["label"] == [box(0, 10, 200, 1, "a")]


@pytest.mark.parametrize(
    ("names", "classes", "expected"),
    [
        (
            ["billing", "Billing", "billing", "ship ", "ship", "C", "C++"],
            [],
            {"Billing": "billing", "ship ": "ship"},
        ),
        (["Lost  card", "lost card."], ["lost card"], {"Lost  card": "lost card", "lost card.": "lost card"}),
        (["US", "us", "US ", "Us"], ["US", "us"], {"US ": "US"}),
        (["a", "A", "1.0", "1"], [], {"1.0": "1"}),
    ],
)
def test_one_class_may_be_typed_in_several_ways(names, classes, expected):
    assert respelled(names, classes) == expected


@pytest.mark.parametrize(
    "names", [["-1", "0", "1", "2"], ["N/A", "a"], ["TODO"], ["None", "a"], ["['a', 'b']"]]
)
def test_labels_that_are_hardly_classes_are_refused(names):
    with pytest.raises(FormatError, match="--classes"):
        check_new_classes(names, [])


@pytest.mark.parametrize(
    "names", [["-1", "0", "1"], ["-2", "-1", "0", "1", "2"], ["+", "-"], ["EU", "NA"], ["none", "mild"]]
)
def test_the_ends_of_a_scale_and_codes_are_classes(names):
    assert check_new_classes(names, []) is None
