import csv

from tests.support.api import ApiPool, blobs


def test_from_groups_to_a_corrected_selection(nextpick, client, pool, embedded):
    with embedded.client() as http:
        items = [
            item | {"data": {"text": ("card", "refund", "parcel")[n % 3]}, "metadata": {"n": n}}
            for n, item in enumerate(blobs(30))
        ]
        ApiPool(http, pool).upload(items)

    def run(*arguments, **options):
        return nextpick(*arguments, "-p", pool, **options)

    assert len(run("groups", "list", "--count", 2).rows()) == 2
    groups = {one["words"][0]: one["group"] for one in run("groups", "split", 0, "--json").objects()}
    assert groups.keys() == {"card", "refund", "parcel"}
    assert "for 9 items" in run("groups", "name", groups["card"], "cards", "--leave-out", "i0").err
    assert ["suggestion", "groups", "cards"] in run("item", "i3").rows()
    found = run("items", "--group", groups["card"], "--filter", '{"n": {"lt": 7}}').rows()
    assert [row[0] for row in found] == ["i0", "i3", "i6"]

    client.add_labels(pool, {f"i{n}": ("cards", "refunds", "parcels")[n % 3] for n in range(12)}, "A")
    predicted = client.items(pool, prediction="refunds", filter={"n": {"lt": 20}})
    assert [item.id for item in predicted] == ["i13", "i16", "i19"]
    run("skip", "i20", "-a", "A", "--note", "unreadable")
    assert run("items", "--state", "skipped").rows() == [["i20", "unreadable", "parcel"]]
    run("offer", "i11", fails="relabel")
    run("offer", "i11", "--relabel")
    assert run("answers", "-a", "A", "--limit", 1, "--json").objects()[0]["id"] == "i10"
    exported = csv.DictReader(run("export", "-q", "parcel", "--state", "labelled").out.splitlines())
    assert [row["label"] for row in exported] == ["parcels"] * 3
