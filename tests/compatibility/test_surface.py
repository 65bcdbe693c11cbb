import copy
import json
from pathlib import Path

import pytest

from tests.compatibility import surface

BASELINE = json.loads(Path(__file__).with_name("surface.json").read_text())
JOB = "POST /jobs <- application/json"


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return surface.current(tmp_path_factory.mktemp("surface"))


def test_nothing_released_is_broken(today):
    assert surface.breaks(BASELINE, today) == []


def test_what_is_new_is_in_the_baseline(today):
    assert not today.keys() - BASELINE.keys(), "Run `python -m tests.compatibility.record surface`."


@pytest.mark.parametrize(
    ("name", "change", "finding"),
    [
        ("GET /queries/next", None, "is gone"),
        ("nextpick select <- --seed", None, "is gone"),
        ("nextpick.client.Client.upload", None, "is gone"),
        ("GET /jobs/{id} -> 200 application/json.timings.phases", None, "is gone"),
        (f"{JOB}.seed", {"required": True}, "is now required"),
        (f"{JOB}.batch_size", {"maximum": 100}, "maximum is lower"),
        (f"{JOB}.ids.*", {"types": ["string"]}, "takes fewer types"),
        (f"{JOB}.owner", {"required": True}, "is new and required"),
        ("nextpick serve <- --realm", {"required": True}, "is new and required"),
        ("strategy dw-mala <- params.alpha", {"default": 0.5}, "has another default"),
        ("GET /jobs/{id} -> 200 application/json.state", {"enum": ["paused"]}, "may have another value"),
        ("GET /jobs/{id} -> 200 application/json.id", {"types": ["null"]}, "may have another type"),
    ],
)
def test_a_break_is_found(name, change, finding):
    changed = copy.copy(BASELINE)
    if change is None:
        del changed[name]
    else:
        changed[name] = changed.get(name, {}) | change
    (found,) = surface.breaks(BASELINE, changed)
    assert found.startswith(name)
    assert found.endswith(finding)
