"""A pool knows its columns and its rows, whether a file comes by the command line or by the route."""

import csv
import io
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nextpick.client.errors import Conflict, Invalid
from tests.cli.test_tables import CASES, CSV, QUIET, uses
from tests.support.api import ApiPool, ok, refused

pytestmark = pytest.mark.usefixtures("client")


def tickets(numbers, people=("ann", "bob", "ann")):
    rows = [
        f'2026-03-{n % 28 + 1:02},{people[n % 3]}@example.org,"Hello, order {n} is late"' for n in numbers
    ]
    return "\n".join(["Date,Email,Message", *rows, ""])


def loans(count=60, **further):
    """Outcome follows from no other column. `further` gives columns as functions of it."""
    chance = random.Random(0)
    rows = [["Age", "Income", "Region", "Outcome", *further]]
    for _ in range(count):
        outcome = chance.choice(["paid", "lost"])
        cells = [chance.randint(20, 70), round(chance.random() * 9e4, 2), chance.choice("NSW"), outcome]
        rows.append([*cells, *(make(outcome) for make in further.values())])
    return "".join(f"{','.join(map(str, row))}\n" for row in rows)


def texts(client, pool):
    return {item.id: item.data["text"] for item in client.items(pool)}


def labels(client, pool):
    return {one.id: one.label for one in client.labels(pool)}


def described(client, pool):
    return {column.name: column.use for column in client.columns(pool)}


def codes(answer):
    return [notice["code"] for notice in answer["notices"]]


def test_an_address_is_no_id_and_returning_customers_keep_their_tickets(send, client, pool):
    first = send(tickets(range(12)))
    assert uses(first) == {"Date": "unused", "Email": "unused", "Message": "text"}
    assert first["columns"][2]["code"] == "by_content"
    assert list(texts(client, pool)) == [str(n) for n in range(12)]
    assert send(tickets(range(12, 20)))["added"] == 8
    assert list(texts(client, pool).values()) == [f"Hello, order {n} is late" for n in range(20)]


@pytest.mark.parametrize("heading", ["Query", "Phrase"])
def test_one_column_of_short_texts_is_the_text(send, client, pool, heading):
    phrases = [f"{what} {n}" for n in range(6) for what in ("refund", "lost, card")]
    assert uses(send("\n".join([heading, *phrases]))) == {heading: "text"}
    assert list(texts(client, pool).values()) == phrases


def test_a_table_with_names_stays_a_table(send):
    rows = "".join(f'"Smith, Mr. John No{n}",{20 + n}.5,{n % 3}.5,{n % 2}.5\n' for n in range(30))
    found = send(f"Name,Age,Fare,Kin\n{rows}")["columns"]
    assert [(one["use"], one["code"]) for one in found[:2]] == [
        ("unused", "free_text"),
        ("number", "by_content"),
    ]


def test_an_issue_trackers_export_gives_its_summary_and_description(send):
    rows = "".join(
        f"Fault {n},ui,,{n}.5,{n % 3}.5,{n % 4}.5,the page stays white after step {n} of the order\n"
        for n in range(20)
    )
    found = uses(send(f"Summary,Labels,Labels,Hours,Votes,Age,Description\n{rows}"))
    assert [name for name, use in found.items() if use != "unused"] == ["Summary", "Description"]


def test_a_text_that_comes_later_is_read_alone(send, client, pool):
    send(loans(Note=lambda outcome: "none"))
    client.change_columns(pool, {"Note": "text", "Age": "number", "Region": "category"})
    assert [name for name, use in described(client, pool).items() if use != "unused"] == [
        "Age",
        "Region",
        "Note",
    ]


def test_a_damaged_number_beside_a_proposed_text_refuses_nothing(send):
    rows = "".join(f"{'5%' if n == 3 else n / 2},the parcel number {n} never came\n" for n in range(12))
    assert uses(send(f"Rate,Message\n{rows}")) == {"Rate": "unused", "Message": "text"}


def test_a_feature_that_becomes_the_label_leaves_the_vectors(send, client, pool):
    assert next(one for one in send(loans())["columns"] if one["name"] == "Outcome")["likely"] == "label"
    before = client.pool(pool).embedding_space.dimension
    again = send(loans(), label_column="Outcome")
    assert (again["added"], again["labels_applied"], uses(again)["Outcome"]) == (0, 60, "label")
    assert client.pool(pool).embedding_space.dimension == before - 2
    assert list(next(client.items(pool)).data) == ["Age", "Income", "Region"]
    assert client.train(pool).accuracy < 0.75


def test_a_correction_needs_no_file_and_the_model_follows(send, client, pool):
    send(loans(Repaid=lambda outcome: outcome == "paid"))
    client.add_labels(pool, {"0": "mine"}, "ann")
    done = client.change_columns(pool, {"outcome": "label"})
    assert (done.labels_applied, done.labels_differing, labels(client, pool)["0"]) == (59, 1, "mine")
    assert [column.name for column in client.columns(pool) if column.gives_label_away] == ["Repaid"]
    assert [notice.code for notice in done.notices] == ["gives_label_away", "labels_differ"]
    assert "'Repaid' gives the label away" in client.wait(client.start_training(pool)).warnings[0]
    kept = labels(client, pool)

    client.change_columns(pool, {"Repaid": "unused", "Age": "category"})
    client.wait(next(client.jobs(pool=pool, kind="train")))
    model = next(client.models(pool))
    assert (model.columns, model.accuracy < 0.75) == (["Age", "Income", "Region"], True)
    assert labels(client, pool) == kept
    assert uses(send(loans(70, Repaid=str)))["Repaid"] == "unused"


def test_a_column_that_gives_the_label_away_is_pointed_out_in_a_dry_run(send):
    chance = random.Random(1)
    table = loans(Days=lambda outcome: chance.random() + (outcome == "paid"))
    found = send(table, label_column="Outcome", dry_run=True)
    assert [one["name"] for one in found["columns"] if one["gives_label_away"]] == ["Days"]
    assert codes(send(loans(), label_column="Outcome", dry_run=True)) == []


def test_a_correction_that_cannot_work_changes_nothing(send, client, pool):
    send(loans(), label_column="Outcome")
    before = client.pool(pool).version, described(client, pool)
    for change, cause in (
        ({"Region": "number"}, "not a number"),
        ({"Town": "text"}, "no column 'Town'"),
        ({"Outcome": "category"}, "were not kept"),
        (dict.fromkeys(("Age", "Income", "Region"), "unused"), "No column would be left"),
    ):
        with pytest.raises(Invalid, match=cause):
            client.change_columns(pool, change)
    assert (client.pool(pool).version, described(client, pool)) == before


def test_a_column_named_label_can_be_left_unused_for_good(send, client, pool):
    first = send("text,label\nmy card is lost,inbox\n", column_types="label:ignore")
    assert (uses(first)["label"], uses(send("text,label\nwhere is it,spam\n"))["label"]) == (
        "unused",
        "unused",
    )
    assert (labels(client, pool), client.pool(pool).counts.items) == ({}, 2)


def test_the_pool_remembers_which_labels_mean_none(send, client, pool):
    send("id,text,Team\na,my card is lost,cards\nb,hello,todo\n", label_column="Team", unlabelled="todo")
    send("id,text,Team\nc,where is it,post\nd,bye,TODO\n")
    assert labels(client, pool) == {"a": "cards", "c": "post"}


def test_an_abstract_can_be_added_later_in_every_way(send, client, pool):
    send("id,Title,Notes\na,Owls,They hunt.\nb,Bats,They fly.\n", text_column="Title")
    client.add_labels(pool, {"a": "keep"})
    send("id,Abstract\na,At night.\n")
    assert texts(client, pool) == {"a": "Owls\n\nAt night.", "b": "Bats"}
    client.change_columns(pool, {"Notes": "text", "Abstract": "text"})
    send("id,Title\na,Barn owls\n")
    assert texts(client, pool) == {"a": "Barn owls\n\nThey hunt.\n\nAt night.", "b": "Bats\n\nThey fly."}
    client.change_columns(pool, {"Title": "shown", "Abstract": "unused"})
    first = next(client.items(pool))
    assert (first.data, first.label) == ({"text": "They hunt.", "Title": "Barn owls"}, "keep")
    assert first.metadata == {"Title": "Barn owls", "Abstract": "At night."}


def test_another_text_column_for_some_rows_changes_all_of_them(send, client, pool):
    send("id,Subject,Body\na,Late,Where is my parcel\nb,Twice,I paid two times\n", text_column="Subject")
    client.add_labels(pool, {"a": "post"})
    send("id,Subject,Body\na,Late,Where is my parcel\n", text_column="Body")
    assert texts(client, pool) == {"a": "Where is my parcel", "b": "I paid two times"}
    assert labels(client, pool) == {"a": "post"}


def test_a_text_may_have_another_name_in_another_file(send, client, pool):
    send("id,Message\na,where is my parcel\n")
    send("id,Body\nb,I paid two times\n", text_column="Body")
    send("id,Body\nc,my card is lost\n")
    send("id,Message\nd,the site is down\n")
    assert list(texts(client, pool).values())[2:] == ["my card is lost", "the site is down"]


def test_spans_keep_their_words(send, client, pool):
    ok(send.api.patch(task="tokens"))
    send("id,A,B\na,Lima is far,So is Quito\n", text_column="A")
    client.add_labels(pool, {"a": [{"start": 0, "end": 4, "label": "city"}]})
    with pytest.raises(Conflict, match="other words"):
        client.change_columns(pool, {"B": "text", "A": "text"})
    client.change_columns(pool, {"B": "text"})
    assert texts(client, pool) == {"a": "Lima is far\n\nSo is Quito"}


def test_a_table_becomes_a_pool_of_texts_and_back(send, client, pool):
    send(tickets(range(12)), column_types="Message:ignore,Email:category")
    assert client.pool(pool).embedding_space is not None
    client.change_columns(pool, {"Message": "text", "Email": "unused", "Date": "shown"})
    assert client.pool(pool).embedding_space is None
    assert next(client.items(pool)).data == {"text": "Hello, order 0 is late", "Date": "2026-03-01"}
    client.change_columns(pool, {"Message": "unused", "Email": "category"})
    assert client.pool(pool).embedding_space.dimension == 2
    assert next(client.items(pool)).data["Message"] == "Hello, order 0 is late"


def test_a_file_is_recognised_again_also_longer_or_sorted(send, client, pool):
    send(tickets(range(10)))
    send(tickets(range(10, 20)))
    for numbers, added in (
        (range(10), 0),
        (range(10, 20), 0),
        (range(19, -1, -1), 0),
        (range(10, 22), 2),
        (range(24, 9, -1), 3),
    ):
        assert send(tickets(numbers))["added"] == added
    assert send(tickets(range(10), people="xyz"))["added"] == 0
    assert sorted(texts(client, pool).values()) == sorted(f"Hello, order {n} is late" for n in range(25))


def test_rows_that_are_equal_by_chance_are_other_items(send):
    def survey(seed):
        chance = random.Random(seed)
        return "Colour,Size\n" + "".join(f"{chance.choice('RGB')},{chance.choice('SL')}\n" for _ in range(40))

    assert [send(survey(seed))["added"] for seed in (0, 1, 0, 1)] == [40, 40, 0, 0]


def test_an_erased_row_stays_out_when_its_file_comes_again(send, client, pool):
    send(tickets(range(6)))
    client.erase(pool, ["2"])
    again = send(tickets(range(6)))
    assert (again["added"], again["erased"]) == (0, 1)


def test_an_id_column_can_be_named_later(send, client, pool):
    send("Ticket,Message\nT-1,where is my parcel\nT-2,I paid two times\n")
    send("Ticket,Message\nT-2,I paid two times over\nT-3,my card is lost\n", id_column="Ticket")
    assert send("Ticket,label\nT-1,post\nT-3,card\n")["added"] == 0
    assert (list(texts(client, pool)), labels(client, pool)) == (
        ["0", "1", "T-3"],
        {"0": "post", "T-3": "card"},
    )


def test_two_leads_at_once(embedded, client, pool):
    with embedded.client() as http:
        api = ApiPool(http, pool, embedder=None)
        files = [tickets(range(start, start + 15)) for start in (0, 100)]
        with ThreadPoolExecutor(2) as leads:
            answers = list(
                leads.map(lambda file: ok(api.post("/snapshots", content=file, headers=CSV)), files)
            )
    assert ([answer["added"] for answer in answers], len({*texts(client, pool).values()})) == ([15, 15], 30)


def test_two_libraries(nextpick, client, pool):
    flags = ["--pool", pool, "--embedder", "none", *QUIET]
    nextpick("upload", CASES / "library-one.ris", *flags)
    first = texts(client, pool)
    client.add_labels(pool, {"0": "keep"})
    for name in ("two", "one", "two"):
        nextpick("upload", CASES / f"library-{name}.ris", *flags)
    after = texts(client, pool)
    assert (after.items() > first.items(), len(after)) == (True, len({*after.values()}))
    assert labels(client, pool) == {"0": "keep"}


def test_vectors_without_ids_need_a_word_the_second_time(embedded, pool):
    with embedded.client() as http:
        api, file = ApiPool(http, pool), {"content": 'embedding\n"[1, 2]"\n', "headers": CSV}
        ok(api.post("/snapshots", **file))
        refused(api.post("/snapshots", **file), 422, "ids_needed")
        assert ok(api.post("/snapshots", **file, params={"number_rows": True}))["updated"] == 1


@pytest.mark.parametrize("votes", [1, 2])
def test_corrected_labels_are_told_and_then_applied(send, client, pool, votes):
    ok(send.api.patch(labels_per_item=votes))
    send("Message,Topic\nwhere is my parcel,post\nI paid two times,\n", label_column="Topic")
    client.add_labels(pool, {"1": "post"}, "ann")
    corrected = "Message,Topic\nwhere is my parcel,Post\nI paid two times,billing\n"
    told = send(corrected)
    assert (told["labels_differing"], codes(told), labels(client, pool)["1"]) == (
        1,
        ["labels_differ"],
        "post",
    )
    assert send(corrected, correct_labels=True)["labels_applied"] == 1
    assert (labels(client, pool), codes(send(corrected))) == ({"0": "post", "1": "billing"}, [])


def test_the_command_offers_to_apply_corrected_labels(nextpick, client, pool, monkeypatch):
    for label in ("post", "billing"):
        Path("labels.csv").write_text(f"id,text,label\na,I paid two times,{label}\n")
        monkeypatch.setattr("sys.stdin", answers := io.StringIO("y\n"))
        answers.isatty = lambda: True
        said = nextpick("upload", "labels.csv", "-p", pool, "--embedder", "none", *QUIET).err
    assert ("another label for 1 item" in said, labels(client, pool)) == (True, {"a": "billing"})


def test_a_refused_upload_leaves_the_settings(nextpick, client, pool):
    Path("good.csv").write_text("id,x\na,1\nb,2\n")
    Path("twice.csv").write_text("id,x\na,1\na,2\n")
    nextpick("upload", "good.csv", "-p", pool, *QUIET)
    before = client.pool(pool)
    for flags in (["-k", 7, "--strategy", "random"], ["--classes", "a,b", "-k", 7]):
        nextpick("upload", "twice.csv", "-p", pool, *flags, fails="'a'")
        assert client.pool(pool) == before


def test_a_tables_export_has_its_columns_and_makes_the_same_pool(send, nextpick, client, pool):
    send(loans(round=lambda _: "-x"), label_column="Outcome")
    for name in ("out.csv", "out.parquet"):
        client.export(pool, name)
        nextpick("upload", name, "-p", other := f"{pool}-{name[4:]}", *QUIET)
        assert [item.data for item in client.items(other)] == [item.data for item in client.items(pool)]
        assert client.pool(other).embedding_space == client.pool(pool).embedding_space
    row = next(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert (list(row)[:5], row["data"]) == (["id", "label", "Age", "Income", "Region"], '{"round":"-x"}')


def test_the_command_shows_and_changes_the_columns(nextpick, client, pool):
    Path("loans.csv").write_text(loans())
    nextpick("upload", "loans.csv", "-p", pool, *QUIET)
    shown = nextpick("columns", "-p", pool, "Outcome=label", "Age=unused")
    assert [row[1] for row in shown.rows()] == ["unused", "number", "category", "label"]
    assert "Took 60 labels" in shown.err
    nextpick("columns", "-p", pool, "Age", fails="NAME=USE")
