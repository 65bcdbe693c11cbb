"""The guide's four weeks, from the page's own code blocks, while another caller keeps predicting."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import dropwhile

import pytest

from tests.support import manual


@pytest.mark.models
def test_a_caller_of_predict_sees_no_error_in_four_weeks(embedded, monkeypatch):
    monkeypatch.setenv("NEXTPICK_URL", embedded.url)
    monkeypatch.syspath_prepend(manual.ROOT)
    page = (manual.ROOT / "docs/production.md").read_text("utf-8")
    done, answers = threading.Event(), []

    def keep_predicting():
        with embedded.client() as http:
            while not done.wait(0.2):
                body = {"items": [{"id": "x", "text": "My card was charged twice."}]}
                answers.append(http.post("/pools/support/predict", json=body).json())

    with ThreadPoolExecutor() as threads:
        caller = threads.submit(keep_predicting)
        try:
            manual.run("python", "\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), embedded.url)
        finally:
            done.set()
        caller.result()
    since_live = list(dropwhile(lambda one: one.get("code") in ("pool_not_found", "no_model"), answers))
    assert [one for one in since_live if "data" not in one] == []
    assert len({one["model"] for one in since_live}) >= 3
