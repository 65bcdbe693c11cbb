"""`nextpick simulate`: learning curves on fully labelled data."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from nextpick_tools.cli.goals import GoalFlags
from nextpick_tools.cli.options import FileFlags
from nextpick_tools.cli.output import note, progress_bar, say, table, warn
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.strategy_specs import StrategySpec, parse_specs

if TYPE_CHECKING:
    from nextpick.schemas.goal_figures import Verdict
    from nextpick.schemas.goal_settings import GoalKind
    from nextpick_tools.simulation.dataset import Dataset
    from nextpick_tools.simulation.goal_runs import Ending
    from nextpick_tools.simulation.rounds import Plan
    from nextpick_tools.simulation.team import Annotator


LearnerName = Literal["linear", "mlp", "vgg"]


def simulate(
    source: Annotated[
        Path,
        Argument(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="An NPZ or a table, with a label for every item.",
        ),
    ],
    *,
    strategies: Annotated[str, "Such as auto,dw-mala:alpha=0.5:space=pca. Random is always added."] = "auto",
    batch_size: Annotated[
        int | None,
        Option("--batch-size", "-k", min=1, help="Labels in each round. Default: 20, or 100 for a goal."),
    ] = None,
    rounds: Annotated[int, Option(min=1, help="Batches that each strategy picks.")] = 10,
    initial: Annotated[
        int | None,
        Option(min=0, help="Random labels to start from. Default: none for linear, else one batch."),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How often to repeat everything.")] = 5,
    seed: Annotated[int, Option(min=0, help="The first seed, and the seed of the test split.")] = 0,
    learner: Annotated[LearnerName, "The model trained each round."] = "linear",
    epochs: Annotated[int, Option(min=1, help="For mlp and vgg.")] = 30,
    test_share: Annotated[float, "Held out where the file has no test set."] = 0.25,
    pool_size: Annotated[int | None, Option(min=1, help="Draw at most this many items a seed.")] = None,
    imbalance: Annotated[Literal["none", "long-tail", "step"], "Thin the pool's classes."] = "none",
    imbalance_ratio: Annotated[float, "The share that the rarest class keeps."] = 0.1,
    label_noise: Annotated[float, "The share of the pool's labels made wrong."] = 0.0,
    team: Annotated[
        str | None, "For a goal: how often each annotator slips, such as 0.03,0.06,0.2,expert."
    ] = None,
    json_path: Annotated[
        Path | None, Option("--json", dir_okay=False, help="Write all results to this file.")
    ] = None,
    plots: Annotated[Path | None, Option(file_okay=False, help="Write PNG plots to this folder.")] = None,
    model: Annotated[str | None, "Embeds texts: a Hugging Face name or a folder. Default: MiniLM."] = None,
    goal_flags: GoalFlags,
    file: FileFlags,
) -> None:
    """Compare strategies on data that is already labelled.

    With --goal, play that goal to its end, with the service's own learner and one strategy.
    """
    specs = parse_specs(f"random,{strategies}")
    goal = _goal(goal_flags, strategies, learner, plots)
    if team is not None and goal is None:
        raise SimulationError("--team needs a goal. To compare strategies, use --label-noise.")
    _prepare_outputs(source, json_path, plots)
    # These load torch and scikit-learn, which takes seconds.
    from rich.console import Console

    from nextpick.formats.label_cells import unlikely_classes
    from nextpick_tools.simulation.files import load_dataset
    from nextpick_tools.simulation.linear import Linear
    from nextpick_tools.simulation.networks import Mlp, Vgg
    from nextpick_tools.simulation.report import results_json, results_table
    from nextpick_tools.simulation.rounds import Plan, compare
    from nextpick_tools.simulation.summary import summarise
    from nextpick_tools.simulation.team import parse_team

    annotators = parse_team("0" if team is None else team)
    batch_size = batch_size or (20 if goal is None else 100)
    if initial is None:
        initial = 0 if learner == "linear" else batch_size
    plan = Plan(batch_size, rounds, initial, pool_size, imbalance, imbalance_ratio, label_noise)
    numbers = range(seed, seed + seeds)
    with progress_bar("Reading") as update:
        dataset = load_dataset(
            source,
            file.file_format,
            file.read_options(),
            test_share=test_share,
            seed=seed,
            model=model,
            on_embedding=partial(update, "Embedding"),
        )
    warn(*unlikely_classes(dataset.classes))
    if goal is not None:
        _play(dataset, goal, plan, parse_specs(strategies)[0], annotators, numbers, json_path)
        return
    trained = Linear() if learner == "linear" else Mlp(epochs) if learner == "mlp" else Vgg(epochs)
    with progress_bar() as update:
        results = compare(dataset, trained, plan, specs, numbers, update)

    summaries = summarise(results)
    print(
        f"{len(dataset.labels):,} items, {len(dataset.test_labels):,} more for testing, "
        f"{len(dataset.classes)} classes; up to {summaries['random'].labels[-1]:,} labels. "
        + (f"± is the 95% interval over {seeds} seeds." if seeds > 1 else "One seed gives no intervals.")
    )
    Console(highlight=False).print(results_table(summaries))
    for name, summary in summaries.items():
        for warning in summary.warnings:
            note(f"Warning from {name}: {warning}")
    if json_path:
        settings = asdict(plan) | {"learner": learner, "seeds": list(numbers), "test_share": test_share}
        settings["epochs"] = None if learner == "linear" else epochs
        document = {"settings": settings, "classes": dataset.classes, "strategies": results_json(results)}
        json_path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")
    if plots:
        from nextpick_tools.simulation.plots import save_plots

        save_plots(results, dataset.classes, plots)


def _goal(
    goal_flags: GoalFlags, strategies: str, learner: LearnerName, plots: Path | None
) -> "GoalKind | None":
    if (setting := goal_flags.settings().get("goal")) is None:
        return None
    if len(parse_specs(strategies)) > 1 or learner != "linear" or plots:
        raise SimulationError("A goal is played with one strategy, and takes neither --learner nor --plots.")
    from nextpick_tools.simulation.goal_runs import parse_goal

    return parse_goal(setting)


def _play(
    dataset: "Dataset",
    goal: "GoalKind",
    plan: "Plan",
    spec: StrategySpec,
    annotators: Sequence["Annotator"],
    seeds: range,
    json_path: Path | None,
) -> None:
    from nextpick_tools.simulation.goal_runs import run_goal

    def show(labels: int, verdict: "Verdict") -> None:
        total = verdict.labels_left and labels + verdict.labels_left
        update(f"Run {len(endings) + 1} of {len(seeds)}: {verdict.phase}", labels, total)

    endings: list[Ending] = []
    with progress_bar() as update:
        for seed in seeds:
            endings.append(run_goal(dataset, goal, plan, spec, seed, show, annotators))
    rows = [(e.seed, e.items, e.labels, f"{e.labels / e.items:.1%}", f"{e.value:.1%}") for e in endings]
    table([("seed", "items", "labels", "share", endings[0].measure), *rows])
    print()
    say(f"Seed {seeds[-1]}: {endings[-1].verdict['message']}")
    if json_path:
        document = {"goal": goal.model_dump(), "strategy": spec.name, "runs": list(map(asdict, endings))}
        json_path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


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
