from tests.support.api import blobs


def test_labels_decisions_and_skips_can_be_taken_back(nextpick, client, pool):
    client.put_pool(pool, auto_select=False, max_skips=1)
    client.upload(pool, blobs(3))
    client.add_labels(pool, {"i0": "x"}, "B")
    assert "Someone else's" in nextpick("labels", "set", "i0", "y", "-p", pool, "-a", "A", "--own-only").err
    client.settle(pool, {"i0": "z"}, "lead", own_only=True)
    nextpick("labels", "retract", "i0", "-p", pool, "-a", "A", "--own-only")
    assert "Reopened 1 item" in nextpick("reopen", "i0", "-p", pool).err
    assert [label.label for label in client.labels(pool)] == ["x"]
    assert client.class_renames(pool).classes == ["x"]

    client.skip(pool, "A", ["i1", "i2"])
    nextpick("unskip", "-p", pool, fails="--all")
    assert "1 skip" in nextpick("unskip", "i1", "-p", pool, "-a", "A").err
    assert "1 had retired" in nextpick("unskip", "--all", "-p", pool).err
    assert not any(item.retired for item in client.items(pool))
