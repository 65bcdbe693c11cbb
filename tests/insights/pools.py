"""Pools of blobs, whose item `i<n>` has the class at n modulo 3."""

from tests.support.api import blobs

CLASSES = ["a", "b", "c"]


def truth(item):
    return CLASSES[int(item[1:]) % 3]


def filled(new_pool, count, **settings):
    pool = new_pool(classes=CLASSES, **settings)
    pool.upload([item | {"data": {"text": f"text of {item['id']}"}} for item in blobs(count)])
    return pool


def label_truly(pool, ids, annotator=None):
    pool.label({item: truth(item) for item in ids}, annotator)


def label_round(pool, count, **request):
    """Labels the top of a new ranking, and returns it."""
    results = pool.results(pool.run_job(**{"strategy": "random"} | request))[:count]
    label_truly(pool, [result["id"] for result in results])
    return results


def in_arm(results, arm):
    return [result["id"] for result in results if f"for the {arm}" in result["explanation"]["reason"]]


def fresh(pool, path, **query):
    view = pool.get(path, wait=60, **query)
    assert (view["stale"], view["error"]) == (False, None), view
    return view["result"]
