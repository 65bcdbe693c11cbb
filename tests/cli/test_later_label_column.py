"""A column that becomes the label after its cells were stored."""

import json

import pytest
import sqlalchemy as sa

from tests.cli.test_columns import labels, loans
from tests.support.api import ok

pytestmark = pytest.mark.usefixtures("client")

TEAMS = ["billing", "shipping"] * 6


def tickets(count=12):
    rows = (f"order {n} is late again,{('web', 'phone')[n < 4]},{TEAMS[n]}\n" for n in range(count))
    return "Message,Channel,Team\n" + "".join(rows)


def exported(api, format):
    return api.http.get(f"{api.path}/export", params={"format": format}).text


def cells(client, pool, name):
    return [{**item.data, **(item.metadata or {})}.get(name) for item in client.items(pool)]


@pytest.mark.parametrize("by_file", [False, True])
def test_its_cells_are_hidden_until_it_gets_another_use(send, client, pool, by_file):
    send(tickets())
    if by_file:
        send(tickets(8), label_column="Team")
    else:
        client.change_columns(pool, {"Team": "label"})
    assert (list(labels(client, pool).values()), cells(client, pool, "Team")) == (TEAMS, [None] * 12)
    client.change_columns(pool, {"Channel": "shown"})
    send(tickets())
    ok(send.api.post("/snapshots", {"items": [{"id": "0", "metadata": {"Team": "billing"}}]}))
    assert cells(client, pool, "Team") == [None] * 12
    assert exported(send.api, "csv").count("billing") == 6
    client.change_columns(pool, {"Team": "unused"})
    assert cells(client, pool, "Team") == TEAMS


def test_neither_the_queue_nor_an_export_repeats_its_cells(send, client, pool):
    ok(send.api.patch(strategy="random"))
    send("Message,Team\n" + "".join(f"order {n} is late again,billing\n" for n in range(12)))
    client.change_columns(pool, {"Team": "label"})
    lines = exported(send.api, "jsonl").splitlines()
    assert ["Team" in json.loads(line)["metadata"] for line in lines] == [False] * 12
    ok(send.api.post("/offers", {"ids": ["3"], "relabel": True}))
    (offered,) = ok(send.api.http.get("/queries/next", params={"pool": pool, "annotator": "ann"}))["data"]
    assert (offered["id"], "billing" in json.dumps(offered)) == ("3", False)


def test_erasure_reaches_its_cells(send, client, pool, embedded):
    send(tickets())
    client.change_columns(pool, {"Team": "label"})
    engine = sa.create_engine(embedded.database_url, poolclass=sa.NullPool)
    kept = sa.text("SELECT count(*) FROM item_facts WHERE field = 'label_cells'")

    def count():
        with engine.connect() as conn:
            return conn.execute(kept).scalar()

    before = count()
    client.erase(pool, ["0", "1"])
    assert count() == before - 2


@pytest.mark.parametrize("votes", [1, 2])
def test_the_classes_of_a_wrong_column_go_with_its_labels(send, client, pool, votes):
    ok(send.api.patch(labels_per_item=votes))
    send(tickets())
    ok(send.api.post("/classes", {"add": ["phone"]}))
    client.change_columns(pool, {"Channel": "label"})
    client.change_columns(pool, {"Channel": "unused", "Team": "label"})
    assert client.pool(pool).classes == ["phone", "web"]
    client.change_columns(pool, {"Team": "label"}, correct_labels=True)
    assert list(labels(client, pool).values()) == TEAMS
    assert (client.pool(pool).classes, cells(client, pool, "Channel")[-1]) == (
        ["phone", "billing", "shipping"],
        "web",
    )


def test_the_model_follows_another_label_column(send, client, pool):
    send(loans())
    client.change_columns(pool, {"Region": "label", "Outcome": "unused"})
    client.train(pool)
    client.change_columns(pool, {"Outcome": "label"}, correct_labels=True)
    client.wait(next(client.jobs(pool=pool, kind="train")))
    assert sorted(next(client.models(pool)).classes) == ["lost", "paid"]
