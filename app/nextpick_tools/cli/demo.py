"""`nextpick demo`: labelling rounds on real data, through a real service."""

import shlex
from typing import Annotated

from typer import Option

from nextpick_tools.cli.operate import DataDir
from nextpick_tools.cli.service import local_service
from nextpick_tools.cli.signals import cleaning_up_on_signals


def demo(
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the test set and the picks.")] = 0,
    data_dir: DataDir = None,
) -> None:
    """Compare strategies on digits, and have the machine finish a pool.

    Starts a service of its own, and leaves two pools for `nextpick serve` to show.
    """
    with cleaning_up_on_signals(), local_service(data_dir, private=True) as client:
        from nextpick_tools.cli.demo_rounds import compare_strategies, finish_pool, leave_pool
        from nextpick_tools.cli.digits import load

        digits = load(seed)
        compare_strategies(client, digits, seed)
        left = leave_pool(client, digits, seed)
        finished, outcome = finish_pool(client, digits, seed)
    counts = left.counts
    serve = "nextpick serve" + ("" if data_dir is None else f" --data-dir {shlex.quote(str(data_dir))}")
    print(
        f"\nThe pool {left.name} has {counts.labelled:,} labels and {counts.remaining:,} items to go."
        f"\nTo see its report and label some, run `{serve}` and open http://127.0.0.1:8000/"
        f"\n\nThe pool {finished.name} has the same digits, and the goal to finish them:\n{outcome}"
    )
