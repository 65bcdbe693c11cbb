import math

import pytest

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import Limits
from nextpick.formats.records import batch_from_records
from tests.formats.reading import plain

BOX = {"x": -1, "y": 2, "width": 3, "height": 4, "probabilities": [0.25, 0.75]}


def refused(*records, **limits):
    with pytest.raises(FormatError) as caught:
        batch_from_records(records, Limits(**limits))
    return caught.value


def test_items_may_each_give_different_fields():
    records = [
        {"id": 7, "embedding": [1, 2.5], "label": 3, "text": "hi", "data": {"url": "u"}, "cost": 2},
        {"id": "007", "probabilities": [1, 1], "label": " ", "score": -1, "spread": 0, "embedding": None},
        {"id": "c", "cell_probabilities": [[[0.5, 0.5], [0, 1]]], "metadata": {"k": [1, None]}},
    ]
    assert plain(batch_from_records(records)) == [
        {"id": "7", "embedding": [1, 2.5], "label": 3, "data": {"url": "u", "text": "hi"}, "cost": 2},
        {"id": "007", "probabilities": [1, 1], "score": -1, "spread": 0},
        records[2],
    ]
    assert records[0]["data"] == {"url": "u"}


def test_boxes_and_tokens_are_counted():
    batch = batch_from_records(
        [
            {"id": "none", "boxes": []},
            {"id": "tokens", "token_probabilities": [[1, 0], [0.5, 0.5]]},
            {"id": "two", "boxes": [BOX | {"embedding": [1]}, BOX | {"embedding": [2]}]},
        ]
    )
    assert plain(batch) == [
        {"id": "none", "boxes": [], "box_probabilities": [], "box_embeddings": []},
        {"id": "tokens", "token_probabilities": [[1, 0], [0.5, 0.5]]},
        {
            "id": "two",
            "boxes": [[-1, 2, 3, 4]] * 2,
            "box_probabilities": [[0.25, 0.75]] * 2,
            "box_embeddings": [[1], [2]],
        },
    ]


@pytest.mark.parametrize("value", [None, "", " ", 1.0, True, ["a"], "a\0", "\ud800"])
def test_a_bad_id_is_known_by_its_place(value):
    error = refused({"id": "a"}, {"id": value})
    assert (error.code, error.field) == ("invalid_item", "id")
    assert "index 1" in str(error)


@pytest.mark.parametrize(
    ("given", "field", "cause"),
    [
        ({"embedding": [1, 2, 3]}, "embedding", "dimension 3"),
        ({"embedding": []}, "embedding", "list of numbers"),
        ({"embedding": [1, math.nan]}, "embedding", "finite"),
        ({"embedding": [1, 1e39]}, "embedding", "finite"),
        ({"embedding": [1, 10**400]}, "embedding", "too large"),
        ({"embedding": [1, True]}, "embedding", "not a number"),
        ({"embedding": [1, "2"]}, "embedding", "not a number"),
        ({"probabilities": [2.3, -1]}, "probabilities", "looks like logits"),
        ({"score": [1]}, "score", "not a number"),
        ({"cost": 1e-60}, "cost", "above 0"),
        ({"spread": -1}, "spread", "0 or more"),
        ({"data": "text"}, "data", "object"),
        ({"data": {"text": "a"}, "text": "b"}, "data", "another"),
        ({"data": {"a": [{"\0": 1}]}}, "data", "NUL"),
        ({"metadata": {"a": math.inf}}, "metadata", "infinity"),
        ({"label": ["\udfff"]}, "label", "surrogate"),
        ({"text": 5}, "text", "string"),
        ({"boxes": [BOX, BOX | {"width": 0}]}, "boxes", "above 0"),
        ({"boxes": [{"x": 1}]}, "boxes", "without y"),
        ({"boxes": [BOX, BOX | {"embedding": [1]}]}, "boxes", "or none"),
        ({"boxes": [BOX | {"probabilities": [1]}]}, "box_probabilities", "dimension 1"),
        ({"token_probabilities": [[0.5, 1.5]]}, "token_probabilities", "logits"),
        ({"cell_embeddings": [[[1]], [[1], [2]]]}, "cell_embeddings", "different lengths"),
    ],
)
def test_a_bad_value_names_item_field_and_cause(given, field, cause):
    error = refused({"id": "good", "embedding": [1, 2], "boxes": [BOX, BOX]}, {"id": "bad"} | given)
    assert (error.code, error.item, error.field) == ("invalid_item", "bad", field)
    assert cause in str(error)


@pytest.mark.parametrize("given", [{"vector": [1]}, {"boxes": [BOX | {"vector": [1]}]}])
def test_unknown_fields_are_refused_by_name(given):
    error = refused({"id": "a"} | given)
    assert (error.code, error.item, error.field) == ("unknown_field", "a", "vector")


@pytest.mark.parametrize(
    ("given", "limit", "fits"),
    [
        ({"id": "éé"}, "id_bytes", 4),
        ({"embedding": [1, 2]}, "dimensions", 2),
        ({"probabilities": [1, 0]}, "classes", 2),
        ({"data": {"a": {"b": [1]}}}, "json_depth", 3),
        ({"metadata": {"a": "é"}}, "data_bytes", 10),
        ({"boxes": [BOX, BOX]}, "boxes", 2),
        ({"token_probabilities": [[1], [1]]}, "tokens", 2),
        ({"cell_embeddings": [[[1], [1]], [[1], [1]]]}, "grid_cells", 4),
    ],
)
def test_limits_are_exact(given, limit, fits):
    record = {"id": "a"} | given
    assert batch_from_records([record], Limits(**{limit: fits})).ids == [record["id"]]
    assert refused(record, **{limit: fits - 1}).code == "limit_exceeded"
