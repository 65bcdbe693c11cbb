"""A simulation's results as a table to read and as JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from nextpick_tools.simulation.summary import BASELINE, Runs, Summary, class_entropy, summarise


def results_table(summaries: Mapping[str, Summary]) -> Table:
    """The best mean accuracy first."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Strategy", overflow="fold")
    for heading in (
        "Mean accuracy",
        "Gain on random",
        "Last accuracy",
        "Label saving",
        "Select seconds",
        "Batch entropy",
    ):
        table.add_column(heading.replace(" ", "\n", 1), justify="right", no_wrap=True)
    for name, summary in sorted(summaries.items(), key=lambda entry: -entry[1].mean_accuracy.mean):
        table.add_row(
            Text(name),
            f"{summary.mean_accuracy:.1f}",
            "" if name == BASELINE else f"{summary.gain:+.1f}",
            f"{summary.accuracy[-1]:.1f}",
            "< 1×" if summary.saving is None else f"{summary.saving:.1f}×",
            f"{summary.select_seconds.mean:.3f}",
            f"{summary.batch_entropy.mean:.2f}",
        )
    return table


def results_json(results: Mapping[str, Runs]) -> dict[str, Any]:
    """For each strategy its summary, and under `runs` every step of every seed."""
    document = {name: asdict(summary) for name, summary in summarise(results).items()}
    for name, runs in results.items():
        document[name]["runs"] = [[asdict(s) | {"entropy": class_entropy(s)} for s in run] for run in runs]
    return document
