"""What all of a pool's items share does not make one of them pass for another."""

import numpy as np
import pytest

from nextpick_server.api.snapshots.likeness import is_another_item
from tests.support.api import ok, refused

FOOTER = (
    " This message is confidential and meant only for the person named above. If it has reached you by"
    " mistake, please tell the sender and delete it. We accept no liability for what it says."
)
FIRST = [
    "I was charged twice this month",
    "My parcel has not arrived",
    "The site is down",
    "Close my account",
]
SECOND = ["A lovely film with a weak ending", "Nobody should watch it", "Great acting", "Far too long for me"]


def mails(texts):
    return {"items": [{"id": str(n), "text": text + FOOTER} for n, text in enumerate(texts)]}


def test_mails_with_one_footer_are_told_apart(new_pool):
    pool = new_pool(embedder=None)
    ok(pool.post("/snapshots", mails(FIRST)))
    pool.label(dict.fromkeys("0123", "a"), "A")
    assert refused(pool.post("/snapshots", mails(SECOND)), 409, "item_changed")["count"] == 4
    ok(pool.post("/snapshots", mails(f"{text}, thanks" for text in FIRST)))


def people(seed, raise_by=0):
    rng = np.random.default_rng(seed)
    rows = np.column_stack(
        [
            range(50),
            rng.integers(18, 80, 50),
            rng.integers(10**5, size=50) + raise_by,
            rng.random((50, 8)) < 0.1,
        ]
    )
    lines = ["id,age,income," + ",".join("abcdefgh"), *(",".join(map(str, row)) for row in rows)]
    return {"content": "\n".join(lines), "headers": {"Content-Type": "text/csv"}}


def test_rows_that_share_only_zeros_are_told_apart(new_pool):
    pool = new_pool()
    ok(pool.post("/snapshots", **people(0)))
    pool.label({str(n): "a" for n in range(50)}, "A")
    assert refused(pool.post("/snapshots", **people(1)), 409, "item_changed")["count"] >= 45
    ok(pool.post("/snapshots", **people(0, raise_by=500)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"body": FIRST[0], "lang": "en", "via": "mail"}, {"body": SECOND[0], "lang": "en", "via": "mail"}),
        ({"text": FIRST[0]}, {"text": ""}),
        ({"text": "no"}, {"text": "I have no idea where my parcel is"}),
    ],
)
def test_a_text_is_not_replaced_by_a_side_door(old, new):
    assert is_another_item(old, new, None)


def test_a_name_in_other_letter_case_is_asked_about(start_service):
    with start_service(admin_key="k" * 32, worker=False).client() as http:
        ok(http.post("/keys", json={"name": "B", "scopes": ["annotate"]}))
        problem = refused(
            http.post("/keys", json={"name": "b ", "scopes": ["annotate"]}), 409, "annotator_taken"
        )
    assert problem["annotator"] == "B"
