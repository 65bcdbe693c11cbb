import pytest

from tests.formats.reading import batches, read, refusal, text_file


def test_lines_with_a_bom_and_gaps(tmp_path):
    path = text_file(
        tmp_path / "x.jsonl", '\ufeff{"ID": 1, "text": "a\u2028b"}\r\n\r\n{"id": "b", "label": 0}'
    )
    assert read(path) == [{"id": "1", "data": {"text": "a\u2028b"}}, {"id": "b", "label": 0}]


def test_other_keys_are_metadata(tmp_path):
    path = text_file(tmp_path / "x.jsonl", '{"text": "a", "intents": ["x"], "year": 1}\n')
    lax = {"number_rows": True}
    assert read(path, label_column="intents", **lax) == [
        {"id": "0", "data": {"text": "a"}, "label": ["x"], "metadata": {"year": 1}}
    ]
    assert "--label-column" in str(refusal(path, label_column="intent", **lax))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('{"id": "b"', "invalid_file"),
        ('{"id": "\\ud800"}', "invalid_file"),
        ("[1]", "invalid_item"),
        ('{"label": "x"}', "invalid_item"),
        pytest.param("[" * 100_000, "limit_exceeded", id="deep"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, code):
    error = refusal(text_file(tmp_path / "x.jsonl", '{"id": "a"}\n\n' + line))
    assert error.code == code
    assert "line 3" in str(error).lower()


def test_a_json_file_is_a_list_or_a_snapshot_body(tmp_path):
    path = tmp_path / "x.json"
    assert read(text_file(path, '[{"id": "a"}]')) == [{"id": "a"}]
    (batch,) = batches(text_file(path, '{"items": [{"id": 1}], "classes": [1, "b"], "embedding_space": "v"}'))
    assert (batch.ids, batch.classes, batch.embedding_space) == (["1"], ["1", "b"], "v")
    assert refusal(text_file(path, '{"items": [], "class": []}')).code == "unknown_field"


def test_coco_results_ask_for_their_format(tmp_path):
    results = '[{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]'
    path = text_file(tmp_path / "results.json", results)
    assert "--format coco" in str(refusal(path, number_rows=True, allow_extra=True))
