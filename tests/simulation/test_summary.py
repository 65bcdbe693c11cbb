import math

import pytest

from nextpick_tools.simulation.rounds import Step
from nextpick_tools.simulation.summary import estimate, summarise


def run(*accuracies):
    """An initial batch of one class, then batches split evenly between two."""
    first, *rest = accuracies
    picked = [Step(20 + 10 * i, accuracy, [], [5, 5, 0], 2.0, 1.0) for i, accuracy in enumerate(rest)]
    return [Step(10, first, [], [10, 0, 0]), *picked]


def test_the_interval_is_students():
    # From a table: t is 4.303 at two degrees of freedom.
    assert estimate([1, 2, 3]).margin == pytest.approx(4.303 / math.sqrt(3), abs=1e-3)
    assert f"{estimate([1, 2, 3]):+.1f}" == "+2.0 ± 2.5"
    assert f"{estimate([2]):.1f}" == "2.0"


def test_the_gain_is_paired_and_leaves_the_initial_batch_out():
    results = {"random": [run(10, 20, 30), run(50, 60, 70)], "better": [run(10, 23, 33), run(50, 63, 73)]}
    better = summarise(results)["better"]

    assert (better.gain.mean, better.gain.margin) == (3, 0)
    assert better.mean_accuracy.mean == 48
    assert better.mean_accuracy.margin > 100
    assert better.batch_entropy.mean == pytest.approx(math.log(2))
    assert (better.select_seconds.mean, better.select_cpu_seconds.mean) == (2, 1)


def test_the_saving_counts_from_where_random_first_reached_its_last_accuracy():
    results = {
        "random": [run(40, 50, 60, 60)],
        "better": [run(40, 80, 55, 90)],
        "worse": [run(40, 45, 50, 59)],
    }
    summaries = summarise(results)

    assert summaries["random"].saving == 1
    assert (summaries["better"].labels_to_match, summaries["better"].saving) == (15, 2)
    assert (summaries["worse"].labels_to_match, summaries["worse"].saving) == (None, None)
