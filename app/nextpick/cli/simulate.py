"""`nextpick simulate`: learning curves on fully labelled data."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from nextpick.formats.batch import FormatError
from nextpick.formats.options import ReadOptions
from nextpick.simulation.arms import Arm, parse_arms
from nextpick.simulation.errors import SimulationError
from nextpick_engine.errors import SelectionError

if TYPE_CHECKING:
    from nextpick.simulation.dataset import Dataset
    from nextpick.simulation.learner import Learner
    from nextpick.simulation.rounds import Plan, Step


class LearnerName(StrEnum):
    LINEAR = "linear"
    MLP = "mlp"
    VGG = "vgg"


class ImbalanceName(StrEnum):
    NONE = "none"
    LONG_TAIL = "long-tail"
    STEP = "step"


def simulate(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="An NPZ or a table, with a label for every item."),
    ],
    strategies: Annotated[
        str, typer.Option(help="Such as auto,dw-mala:alpha=0.5:space=pca. Random is always added.")
    ] = "auto",
    batch_size: Annotated[int, typer.Option("--batch-size", "-k", min=1, help="Labels in each round.")] = 20,
    rounds: Annotated[int, typer.Option(min=1, help="Batches that each strategy picks.")] = 10,
    initial: Annotated[
        int | None,
        typer.Option(min=0, help="Random labels to start from. Default: none for linear, else one batch."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How often to repeat everything.")] = 5,
    seed: Annotated[int, typer.Option(min=0, help="The first seed, and the seed of the test split.")] = 0,
    learner: Annotated[LearnerName, typer.Option(help="The model trained each round.")] = LearnerName.LINEAR,
    epochs: Annotated[int, typer.Option(min=1, help="For mlp and vgg.")] = 30,
    test_share: Annotated[float, typer.Option(help="Held out where the file has no test set.")] = 0.25,
    pool_size: Annotated[int | None, typer.Option(min=1, help="Draw at most this many items a seed.")] = None,
    imbalance: Annotated[ImbalanceName, typer.Option(help="Thin the pool's classes.")] = ImbalanceName.NONE,
    imbalance_ratio: Annotated[float, typer.Option(help="The share that the rarest class keeps.")] = 0.1,
    label_noise: Annotated[float, typer.Option(help="The share of the pool's labels made wrong.")] = 0.0,
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write all results to this file.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write PNG plots to this folder.")
    ] = None,
    format: Annotated[str | None, typer.Option(help="Where the file's name does not tell it.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The column or array of labels.")] = None,
    embedding_column: Annotated[str | None, typer.Option(help="The column or array of embeddings.")] = None,
    feature_columns: Annotated[str | None, typer.Option(help="Numeric columns, with commas between.")] = None,
) -> None:
    """Compare strategies on data that is already labelled."""
    try:
        arms = parse_arms(f"random,{strategies}")
        _prepare_outputs(file, json_path, plots)
        # These load torch and scikit-learn, which takes seconds.
        from nextpick.simulation.files import load_dataset
        from nextpick.simulation.report import results_json, results_table
        from nextpick.simulation.rounds import Plan
        from nextpick.simulation.summary import summarise

        if initial is None:
            initial = 0 if learner is LearnerName.LINEAR else batch_size
        plan = Plan(batch_size, rounds, initial, pool_size, imbalance.value, imbalance_ratio, label_noise)
        options = ReadOptions(
            label_column=label_column, embedding_column=embedding_column, feature_columns=feature_columns
        )
        dataset = load_dataset(file, format, options, test_share=test_share, seed=seed)
        numbers = range(seed, seed + seeds)
        results = _run(dataset, _learner(learner, epochs), plan, arms, numbers)

        summaries = summarise(results)
        typer.echo(
            f"{len(dataset.labels):,} items, {len(dataset.test_labels):,} more for testing, "
            f"{len(dataset.classes)} classes; up to {summaries['random'].labels[-1]:,} labels. "
            + (f"± is the 95% interval over {seeds} seeds." if seeds > 1 else "One seed gives no intervals.")
        )
        Console(highlight=False).print(results_table(summaries))
        for name, summary in summaries.items():
            for warning in summary.warnings:
                typer.echo(f"Warning from {name}: {warning}", err=True)
        if json_path:
            settings = asdict(plan) | {"learner": learner, "seeds": list(numbers), "test_share": test_share}
            settings["epochs"] = None if learner is LearnerName.LINEAR else epochs
            document = {"settings": settings, "classes": dataset.classes, "strategies": results_json(results)}
            json_path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")
        if plots:
            from nextpick.simulation.plots import save_plots

            save_plots(results, dataset.classes, plots)
    except (SimulationError, FormatError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error


def _prepare_outputs(file: Path, json_path: Path | None, plots: Path | None) -> None:
    """Find out now, and not after an hour's work, whether the results can be written."""
    if plots and not find_spec("matplotlib"):
        raise SimulationError("--plots needs matplotlib: pip install 'nextpick[plots]'")
    if json_path and json_path.exists() and json_path.samefile(file):
        raise SimulationError(f"--json would overwrite the data in {file}.")
    for folder in filter(None, (json_path and json_path.parent, plots)):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise SimulationError(f"Cannot write to {folder}.")


def _learner(name: LearnerName, epochs: int) -> "Learner":
    from nextpick.simulation.linear import Linear
    from nextpick.simulation.networks import Mlp, Vgg

    if name is LearnerName.LINEAR:
        return Linear()
    return Mlp(epochs) if name is LearnerName.MLP else Vgg(epochs)


def _run(
    dataset: "Dataset", learner: "Learner", plan: "Plan", arms: Sequence[Arm], seeds: range
) -> dict[str, list[list["Step"]]]:
    from nextpick.simulation.rounds import Trial

    results: dict[str, list[list[Step]]] = {arm.name: [] for arm in arms}
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=len(seeds) * len(arms) * (plan.rounds + bool(plan.initial)))
        for seed in seeds:
            trial = Trial(dataset, learner, plan, seed)
            for arm in arms:
                progress.update(bar, description=f"Seed {seed}, {arm.name}")
                steps = []
                try:
                    for step in trial.run(arm.strategy, arm.params):
                        steps.append(step)
                        progress.advance(bar)
                except SelectionError as error:
                    raise SimulationError(f"{arm.name}: {error}") from error
                results[arm.name].append(steps)
    return results
