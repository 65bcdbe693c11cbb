"""Simulations whose finished runs are kept on disk, so that a stopped benchmark goes on where it was."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from nextpick_tools.simulation.dataset import Dataset
from nextpick_tools.simulation.learner import Learner
from nextpick_tools.simulation.rounds import Plan, Step, Trial
from nextpick_tools.simulation.strategy_specs import parse_spec


@dataclass(frozen=True)
class Experiment:
    name: str
    load: Callable[[Path], Dataset]
    learner: Learner
    plan: Plan


def arguments(description: str | None, data: str, seeds: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--cache", type=Path, required=True, help="empty it after changing any code")
    parser.add_argument("--figures", type=Path, default=Path("docs/images"))
    parser.add_argument("--seeds", type=int, default=seeds)
    return parser.parse_args()


def run(
    experiment: Experiment, specs: Iterable[str], options: argparse.Namespace
) -> dict[str, list[list[Step]]]:
    """Each spec's steps, by seed."""
    results: dict[str, list[list[Step]]] = {name: [] for name in specs}
    folder = options.cache / experiment.name
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(options.seeds):
        trial = None
        for name, runs in results.items():
            path = folder / f"{name.replace(':', ' ')} {seed}.json"
            if not path.exists():
                started = time.process_time()
                trial = trial or Trial(
                    experiment.load(options.data), experiment.learner, experiment.plan, seed
                )
                spec = parse_spec(name)
                unfinished = path.with_suffix(".part")
                unfinished.write_text(
                    json.dumps([asdict(step) for step in trial.run(spec.strategy, spec.params)])
                )
                unfinished.replace(path)
                print(
                    f"{experiment.name} {name} seed {seed}: {time.process_time() - started:.1f} s",
                    file=sys.stderr,
                )
            runs.append([Step(**step) for step in json.loads(path.read_text())])
    return results
