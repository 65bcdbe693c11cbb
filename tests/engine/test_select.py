import subprocess
import sys
from dataclasses import fields, replace
from pkgutil import resolve_name

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.catalog.validation import parse_params
from nextpick_engine.errors import SelectionError
from nextpick_engine.select import select
from tests.engine.samples import blobs, make_pool, random_probabilities, rows_of

POOL = make_pool(*blobs(), labelled=12)


def test_the_catalog_imports_neither_torch_nor_numpy():
    code = "import sys, nextpick_engine.catalog.validation; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)
def test_every_entry_is_complete(strategy):
    assert callable(resolve_name(f"nextpick_engine.strategies.{strategy.function}"))
    schema = TypeAdapter(strategy.params).json_schema()["properties"]
    assert set(schema) == {field.name for field in fields(strategy.params)}
    for name, parameter in schema.items():
        assert parameter["description"], name
        assert parameter.get("type") != "integer" or "maximum" in parameter, name


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"alfa": 1}, "alfa"),
        ({"alpha": 1.5}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"samples": 10**9}, "samples"),
        ({"samples": 100.5}, "samples"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"space": "pixels"}, "space"),
        ({"balance_by": "site"}, "balance_by"),
        ({"distance": "lpips"}, "layers"),
        ({"distance": "lpips", "layers": [4, 0]}, "layers"),
        ({"distance": "lpips", "layers": ["x"]}, "layers"),
    ],
)
def test_the_engine_and_pydantic_refuse_the_same_parameters(params, named):
    with pytest.raises(SelectionError, match=named):
        parse_params(STRATEGIES["dw-mala"], params)
    with pytest.raises(ValidationError, match=named):
        TypeAdapter(STRATEGIES["dw-mala"].params).validate_python(params)


@pytest.mark.parametrize(
    ("name", "size", "params", "message"),
    [
        ("best", 1, {}, "no strategy 'best'"),
        ("ri-pu", 1, {}, "These do: auto"),
        ("random", 0, {}, "batch_size"),
        ("random", 10_001, {}, "batch_size"),
        ("random", 1, {"balance_by": "metadata.site"}, "no groups"),
        ("dw-mala", 1, {"distance": "lpips", "layers": [3, 3]}, "add up to 6"),
    ],
)
def test_requests_that_the_caller_must_fix(name, size, params, message):
    with pytest.raises(SelectionError, match=message):
        select(POOL, name, size, params=params)


@pytest.mark.parametrize("name", ["kmeans-center", "kmeans-pp", "kcenter-greedy"])
def test_the_probability_space_is_the_probabilities_taken_as_embeddings(name):
    probabilities = random_probabilities(120)
    direct = select(replace(POOL, embeddings=probabilities), name, 8)
    ranking = select(replace(POOL, probabilities=probabilities), name, 8, params={"space": "probabilities"})
    assert rows_of(ranking) == rows_of(direct)


def test_the_pca_space_keeps_a_component_for_each_class():
    points = blobs(300, width=20, classes=4)[0]
    centred = points - points.mean(0)
    projected = centred @ np.linalg.svd(centred, full_matrices=False)[2][:3].T
    ours = select(make_pool(points, labelled=5), "kcenter-greedy", 10, params={"space": "pca"})
    reference = select(make_pool(projected, labelled=5), "kcenter-greedy", 10)
    assert rows_of(ours) == rows_of(reference)
    assert ours.picks[0].score == pytest.approx(reference.picks[0].score, rel=1e-3)


def test_balance_under_a_budget_shares_the_cost():
    groups = np.arange(120) % 2
    pool = replace(POOL, groups=groups, costs=np.float32([1, 5])[groups])
    ranking = select(pool, "margin", 100, params={"budget": 20, "balance_by": "metadata.site"})
    assert np.bincount(groups[rows_of(ranking)]).tolist() == [10, 2]


def test_a_budget_below_every_cost_gives_an_empty_ranking_that_says_why():
    ranking = select(POOL, "auto", 5, params={"budget": 0.5})
    assert ranking.picks == []
    assert "constraints" in ranking.warnings[0]


def test_a_group_that_the_sample_missed_still_gets_its_share():
    groups = (np.arange(30_000) == 77).astype(np.int64)
    pool = make_pool(blobs(30_000)[0], groups=groups)
    params = {"balance_by": "metadata.site", "candidates": 500, "targets": 500}
    assert 77 in rows_of(select(pool, "maxherding", 4, params=params))


@pytest.mark.parametrize(
    ("params", "takes"),
    [
        ({"space": "pixels"}, "'embedding' or 'probabilities' or 'pca'"),
        ({"samples": 10.5}, "a whole number"),
        ({"bandwidth": 10**400}, "a finite number or null"),
        ({"layers": 8}, "a list, each entry a whole number"),
    ],
)
def test_a_parameter_of_the_wrong_kind_is_told_what_it_takes(params, takes):
    with pytest.raises(SelectionError, match=f"it takes {takes}$"):
        select(POOL, "dw-mala", 1, params=params)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_labels_of_any_integer_type_train_the_same_head(dtype):
    assert select(replace(POOL, labels=POOL.labels.astype(dtype)), "margin", 5) == select(POOL, "margin", 5)
