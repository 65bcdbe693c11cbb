"""What is asked right after an upload waits for its vectors, and a failed embedder is named."""

import json

import pytest

from tests.support.api import ApiPool, ok


@pytest.fixture
def http(start_service, models):
    with start_service(embedders=f"{models.folder}/*").client() as client:
        yield client


def test_an_export_and_a_search_wait_for_new_texts(http, models):
    pool = ApiPool(http, embedder=str(models.narrow))
    first = [{"id": f"i{n}", "text": "ab " * n, "label": "xy"[n % 2]} for n in range(1, 7)]
    for number, items in enumerate([first, []]):
        pool.upload([*items, {"id": f"new-{number}", "text": "text"}])
        export = http.get(f"{pool.path}/export?predictions=true&format=jsonl&wait=60")
        assert export.headers.get("x-predictions-stale") == "false", export.text
        assert json.loads(export.text.splitlines()[-1])["metadata"]["prediction"] in ("x", "y")
    pool.upload([{"id": "example", "text": "text ab"}])
    job = pool.finish(ok(pool.post("/similar", {"ids": ["example"]})))
    assert (job["error"], job["result_count"]) == (None, 2)


def test_a_poll_says_that_the_embedder_has_failed(http, models):
    pool = ApiPool(http, embedder=str(models.folder / "missing"), auto_select=True)
    pool.upload([{"id": "only", "text": "text"}])
    answer = pool.next(wait=60)
    [notice] = answer["notices"]
    assert (len(answer["data"]), notice["code"]) == (1, "embedding_failed")
    assert pool.get()["embedding"]["error"] in notice["message"]
