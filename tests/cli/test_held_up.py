from tests.support.api import blobs


def test_commands_say_what_keeps_a_pool_from_working(nextpick, client, pool):
    client.put_pool(pool, queue="nobody")
    client.upload(pool, blobs(9))
    for command in (("next", "-p", pool), ("pools", "show", pool), ("pools", "list")):
        assert "No worker serves the queue 'nobody'" in nextpick(*command).err
    assert "'nobody'" in nextpick("report", "-p", pool, "--wait", 0.1, fails="no result").err
    client.delete_pool(pool)
