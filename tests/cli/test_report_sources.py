"""`nextpick report` on a pool that has suggestions and no vectors."""

from pathlib import Path


def test_it_names_the_better_source_and_gives_the_shares(nextpick, client, pool):
    truth = {f"i{n}": "ab"[n % 4 == 0] for n in range(200)}
    client.put_pool(
        pool, classes=["a", "b"], auto_select=False, strategy="random", holdout_share=0.4, batch_size=150
    )
    client.upload(pool, [{"id": item} for item in truth])
    for source, labels in (("exact", truth), ("lazy", dict.fromkeys(truth, "a"))):
        Path("guesses.csv").write_text("\n".join(["id,label", *map(",".join, labels.items())]))
        nextpick("suggestions", "add", "guesses.csv", "-p", pool, f"--source={source}")
    client.add_labels(pool, {pick.id: truth[pick.id] for pick in client.select(pool)})
    shown = nextpick("report", "-p", pool).out
    assert (
        "'exact' is better than 'lazy'. On the 200 items that both answered, its lead is 25.0 points" in shown
    )
    assert "share_of_pool" in shown.lower()
    assert "--holdout-share" not in shown
    (report,) = nextpick("report", "-p", pool, "--json").objects()
    assert [one["class"] for one in report["class_shares"]] == ["a", "b"]
