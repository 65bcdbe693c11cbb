"""A file without ids is taken for an earlier one only by what the pool reads."""

import pytest

from tests.cli.test_columns import labels, loans, texts
from tests.cli.test_tables import CSV
from tests.support.api import ApiPool, ok, refused

pytestmark = pytest.mark.usefixtures("client")

OLD = [f"my parcel number {n} never came" for n in range(20)]
NEW = [f"I was charged {n} times for it" for n in range(20)]


def file(heading, rows):
    return "\n".join([heading, *rows, ""])


def refusal(api, content, code):
    return refused(api.post("/snapshots", content=content, headers=CSV), 422, code)["detail"]


@pytest.mark.parametrize(
    ("shared", "cells"), [("Channel", "web"), ("Date,Channel", "2026-03-01,web"), ("No", "{}")]
)
def test_unused_columns_recognise_no_row(send, client, pool, shared, cells):
    send(file(f"{shared},Message", (f"{cells.format(n)},{text}" for n, text in enumerate(OLD))))
    other = file(f"{shared},Body,label", (f"{cells.format(n)},{text},fees" for n, text in enumerate(NEW)))
    assert "lacks the pool's text column 'Message'" in refusal(send.api, other, "missing_column")
    assert [send(other, text_column="Body")["added"], send(other)["added"]] == [20, 0]
    found = texts(client, pool)
    assert (list(found.values()), {found[item] for item in labels(client, pool)}) == (OLD + NEW, {*NEW})


def test_a_part_of_the_text_recognises_no_row(send, client, pool):
    send(first := file("Subject,Message", (f"Help,{text}" for text in OLD)), text_column="Subject,Message")
    other = file("Subject,Body", (f"Help,{text}" for text in NEW))
    assert "'Message'" in refusal(send.api, other, "missing_column")
    assert send(other, text_column="Subject,Body")["added"] == 20
    assert send(first, text_column="Subject,Message")["added"] == 0
    assert list(texts(client, pool).values()) == [f"Help\n\n{text}" for text in OLD + NEW]


def test_a_file_with_the_whole_text_may_add_a_part(send, client, pool):
    send(file("Message", OLD))
    longer = file("Message,Reply", map(",".join, zip(OLD, NEW, strict=True)))
    assert send(longer, text_column="Message,Reply")["added"] == 0
    assert texts(client, pool)["3"] == f"{OLD[3]}\n\n{NEW[3]}"


def test_a_tables_rows_are_recognised_by_all_its_features(send):
    send(loans(Branch=lambda _: "north"))
    assert "lacks the feature 'Age'" in refusal(
        send.api, file("Branch,label", ["north,a"] * 60), "ids_needed"
    )


def test_a_caption_does_not_stand_for_its_image(embedded, pool):
    with embedded.client() as http:
        api = ApiPool(http, pool, embedder=None)
        files = [
            file("text,image", (f'photo,"data:image/png;base64,AA{k}{n}"' for n in range(6))) for k in "ABA"
        ]
        assert [ok(api.post("/snapshots", content=one, headers=CSV))["added"] for one in files] == [6, 6, 0]
