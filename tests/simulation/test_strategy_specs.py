import pytest

from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.strategy_specs import parse_specs


def test_each_arm_has_its_own_parameters():
    specs = parse_specs("margin, dw-mala:alpha=0.5:batch=top_k,dw-mala:distance=lpips:layers=[16,48],margin")
    assert [(spec.strategy, spec.params) for spec in specs] == [
        ("margin", {}),
        ("dw-mala", {"alpha": 0.5, "batch": "top_k"}),
        ("dw-mala", {"distance": "lpips", "layers": [16, 48]}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("margn", "'margn' is no strategy.*margin"),
        ("score", "'score' is no strategy that can be simulated"),
        ("margin:alpha=1", "margin has no parameter 'alpha'"),
        ("kcenter-greedy:pca", "NAME=VALUE"),
        ("kcenter-greedy:space=pca:space=pca", "space is given twice"),
        ("margin:min_distance=-1", "at least 0"),
        ("margin:budget=5", "no costs"),
        ("margin:balance_by=metadata.site", "no metadata"),
    ],
)
def test_a_bad_arm_is_refused_with_the_cause(text, message):
    with pytest.raises(SimulationError, match=message):
        parse_specs(text)
