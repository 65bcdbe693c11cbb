"""Other tools' exports and the plain formats, each with its own meaning."""

import gzip

import pytest

from nextpick.formats.class_lists import read_classes
from nextpick.formats.limits import Limits
from tests.formats.reading import batches, read, refusal
from tests.formats.samples import CONLL, box, lines, span, write

OSLO = [span(11, 15, "PLACE")]
TEXT = {"text": "We flew to Oslo"}
LS_SPAN = {"start": 11, "end": 15, "text": "Oslo", "labels": ["PLACE"]}
LS_BOX = {"x": 10, "y": 10, "width": 25, "height": 40, "rotation": 0, "rectanglelabels": ["dog"]}
LS_SIZE = {"original_width": 200, "original_height": 100}
RIS = (
    "TY  - JOUR\nTI\xa0\xa0- On gulls\nAB  - They fly\nfar.\nPY  - 2020\nN1  - ASReview_relevant\nER  -\n\n"
    "TY  - JOUR\nT1  - On terns\nER  - \n"
)


def task(number, data, *annotations, **more):
    return {"id": number, "data": data, "annotations": list(annotations)} | more


def annotation(kind, value, by=1, **more):
    return {"completed_by": by, "result": [{"from_name": "q", "type": kind, "value": value} | LS_SIZE]} | more


def choice(*names, **more):
    return annotation("choices", {"choices": list(names)}, **more)


def asked(number, answer="accept", **fields):
    return TEXT | {"_input_hash": number, "answer": answer} | fields


FILES = {
    "studio.json": (
        [
            task(1, TEXT, choice("a"), choice("b", by=2), choice("a", by=3)),
            task(2, TEXT, choice("a", was_cancelled=True), predictions=[choice("b")]),
            task(3, TEXT, {"result": []}),
        ],
        None,
        ["a", None, None],
    ),
    "studio-several.json": (
        [task(1, TEXT, choice("a", "b")), task(2, TEXT, choice("a"))],
        "multilabel",
        [["a", "b"], ["a"]],
    ),
    "studio-spans.json": (
        [
            task(1, TEXT, annotation("labels", LS_SPAN)),
            task(2, {"text": "🛫 flew to Oslo"}, annotation("labels", LS_SPAN)),
            task(3, TEXT, {"result": []}),
        ],
        "tokens",
        [OSLO, [span(10, 14, "PLACE")], []],
    ),
    "studio-boxes.json": (
        [task(1, {"image": "/data/a.jpg"}, annotation("rectanglelabels", LS_BOX))],
        "detection",
        [[box(20, 10, 50, 40, "dog")]],
    ),
    "studio-min.json": (
        [TEXT | {"id": 1, "ner": [LS_SPAN], "annotation_id": 4, "lead_time": 1}],
        "tokens",
        [OSLO],
    ),
    "studio.csv": (
        'annotation_id,id,lead_time,Sentiment,text\n7,1,2,"{""choices"":[""a"",""b""]}",x\n8,2,2,a,y\n,3,,,z\n',
        "multilabel",
        [["a", "b"], ["a"], None],
    ),
    "doccano.jsonl": (
        lines(*(TEXT | {"id": n, "label": names, "Comments": []} for n, names in enumerate([["a"], []]))),
        None,
        ["a", None],
    ),
    "doccano.csv": ("id,text,label,Comments\n1,x,a#b,[]\n2,y,,[]\n", "multilabel", [["a", "b"], None]),
    "doccano-saved.csv": ("ID; Text; Label; comments\n1; x; a#b; []\n", "multilabel", [["a", "b"]]),
    "doccano-relations.jsonl": (
        lines(TEXT | {"id": 1, "entities": [{"label": "PLACE", "start_offset": 11, "end_offset": 15}]}),
        "tokens",
        [OSLO],
    ),
    "prodigy-binary.jsonl": (
        lines(
            asked(1, label="a"),
            asked(2, "reject", label="a"),
            asked(1, label="b"),
            asked(3, "ignore", label="a"),
        ),
        "multilabel",
        [["a", "b"], None, None],
    ),
    "prodigy-choice.jsonl": (lines(asked(1, accept=["a"]), asked(2, accept=[])), None, ["a", None]),
    "prodigy-spans.jsonl": (
        lines(asked(1, spans=OSLO), asked(2, _view_id="ner_manual"), asked(3, spans=OSLO, _view_id="ner")),
        "tokens",
        [OSLO, [], None],
    ),
    "lists.jsonl": (
        lines({"tokens": TEXT["text"].split(), "ner_tags": [*"OOO", "B-PLACE"]}),
        "tokens",
        [OSLO],
    ),
    "train.conll": (
        CONLL,
        "tokens",
        [[span(11, 19, "place")], [span(2, 5, "person"), span(6, 8, "person")], []],
    ),
    "train.txt": (
        "-DOCSTART- -X- O\n\nEU NNP I-ORG\nUN NNP B-ORG\nAda NNP S-PER\nBo NNP S-PER\n",
        "tokens",
        [[span(0, 2, "ORG"), span(3, 5, "ORG"), span(6, 9, "PER"), span(10, 12, "PER")]],
    ),
    "studio-topics.csv": (
        'annotation_id,id,lead_time,body,topic\n1,1,,x,a\n2,2,,y,"{""choices"":[""a"",""c""]}"\n',
        "multilabel",
        [["a"], ["a", "c"]],
    ),
    "studio-with-a-label-of-its-own.csv": (
        "annotation_id,id,lead_time,text,label,topic\n1,1,,x,old,a\n,2,,y,old,\n",
        None,
        ["a", None],
    ),
    "numbered.conll": ("1\tto\tO\n2\tOslo\tB-LOC\n\n1\t7\tO\n", "tokens", [[span(3, 7, "LOC")], []]),
    "papers.ris": (RIS, None, ["1", None]),
    "lines.json": (lines(TEXT | {"label": "a"}, TEXT), None, ["a", None]),
    "frame.json": ({"text": {"0": "x", "1": "y"}, "label": {"0": "a", "1": None}}, None, ["a", None]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_and_its_gzipped_copy_give_the_tools_meaning(tmp_path, name):
    content, wanted, labels = FILES[name]
    path = write(tmp_path, {name: content}) / name
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    (batch,) = batches(path, number_rows=True)
    assert (batch.settings.get("task"), batch.labels) == (wanted, labels)
    assert read(packed, number_rows=True) == read(path, number_rows=True)


def test_a_small_gzipped_file_cannot_unpack_past_the_limit(tmp_path):
    path = write(tmp_path, {"x.csv.gz": gzip.compress(b"id\n" * 10_000)}) / "x.csv.gz"
    assert refusal(path, None, Limits(decompressed_bytes=1000)).code == "limit_exceeded"
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in str(refusal(path))


def test_annotators_answers_are_votes_or_are_settled_aloud(tmp_path):
    path = write(tmp_path, {"x.json": FILES["studio.json"][0][:1]}) / "x.json"
    assert "annotators differ" in batches(path)[0].warnings[0]
    votes = [(item["metadata"]["annotator"], item["label"]) for item in read(path, votes=True)]
    assert votes == [("1", "a"), ("2", "b"), ("3", "a")]


def test_plain_text_is_a_line_an_item(tmp_path):
    path = write(tmp_path, {"x.txt": '\ufeffHello, "you\r\n\r\n=1; 2\r\n', "t.txt": "a\tx\nb\ty\n"}) / "x.txt"
    assert [item["data"]["text"] for item in read(path, number_rows=True)] == ['Hello, "you', "=1; 2"]
    assert batches(path, number_rows=True, id_prefix="x-")[0].ids == ["x-0", "x-1"]
    assert "--number-rows" in str(refusal(path))
    assert "--header-row" in str(refusal(tmp_path / "t.txt", number_rows=True))


def test_a_reference_is_its_title_and_abstract(tmp_path):
    write(tmp_path, {"x.ris": RIS, "cut.ris": RIS[:-8]})
    first, second = read(tmp_path / "x.ris", number_rows=True)
    assert (first["data"], second["data"]) == ({"text": "On gulls\n\nThey fly far."}, {"text": "On terns"})
    assert first["metadata"]["year"] == "2020"
    assert "truncated" in str(refusal(tmp_path / "cut.ris", number_rows=True))


def test_a_line_without_its_tag_is_named(tmp_path):
    assert "Line 2" in str(refusal(write(tmp_path, {"x.conll": "a\tO\nb\n"}) / "x.conll", number_rows=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.txt", "\ufeffno\tNot at all\r\n\r\nyes, but\r\n"),
        ("x.txt.gz", gzip.compress(b"no\tNot at all\nyes, but", mtime=0)),
        ("x.csv", "Class;Description\nno;Not at all\nyes, but;\n"),
        ("x.json", {"no": "Not at all", "yes, but": None}),
        ("x.json", [{"name": "no", "description": "Not at all"}, "yes, but"]),
        ("x.yaml", "no: Not at all\nyes, but:\n"),
    ],
)
def test_classes_and_descriptions_from_a_file(tmp_path, name, content):
    classes = read_classes(write(tmp_path, {name: content}) / name)
    assert list(classes.items()) == [("no", "Not at all"), ("yes, but", None)]


def test_an_image_is_no_text_whatever_its_key(tmp_path):
    path = write(tmp_path, {"x.json": [task(1, {"photo": "/data/upload/1/a.png"})]}) / "x.json"
    assert read(path)[0]["data"] == {"image": "/data/upload/1/a.png"}


def test_a_flat_export_of_two_questions_must_be_told_which(tmp_path):
    row = {"id": 1, "annotation_id": 1, "lead_time": 1, "who": [LS_SPAN], "where": [LS_SPAN]} | TEXT
    path = write(tmp_path, {"x.json": [row]}) / "x.json"
    assert "where, who" in str(refusal(path))
    assert read(path, label_column="where")[0]["label"] == OSLO


def test_classes_may_stand_in_one_line(tmp_path):
    assert list(read_classes(write(tmp_path, {"x.txt": "a, b,c\n"}) / "x.txt")) == ["a", "b", "c"]


def test_an_answer_that_prodigy_never_gives_is_named(tmp_path):
    path = write(tmp_path, {"x.jsonl": lines(asked(1, "Accept", label="a"))}) / "x.jsonl"
    assert "line 1: The answer must be" in str(refusal(path))


def test_a_span_without_its_end_is_named(tmp_path):
    path = write(tmp_path, {"x.jsonl": lines(TEXT | {"entities": [{"start_offset": 1}]})}) / "x.jsonl"
    assert "line 1 is not as doccano" in str(refusal(path))


def test_an_export_may_bring_embeddings(tmp_path):
    path = write(tmp_path, {"x.jsonl": lines(asked(1, label="a", embedding=[1, 2]))}) / "x.jsonl"
    assert read(path) == [{"id": "1", "label": "a", "embedding": [1, 2], "data": TEXT}]
