"""Runs a strategy until its batch is full."""

from dataclasses import replace
from pkgutil import resolve_name

from nextpick_engine.catalog import STRATEGIES, Strategy
from nextpick_engine.catalog.regions import RegionParams
from nextpick_engine.context import Context
from nextpick_engine.errors import MissingInput
from nextpick_engine.ranking import Pick

PASSES = 5
"""How often a strategy is run to fill one batch, before random picks fill the rest."""
_AUTO = {"regions": "region_shortlist:auto", "boxes": "box_coverage:select", "spans": "token_coverage:select"}
"""Where a label is made of parts, `auto` covers those parts and not whole items."""


def fill(context: Context, strategy: Strategy) -> list[Pick]:
    """Run the strategy, and again on what is left if constraints used up its sample or a group's share."""
    batch, options, name, kind = context.batch, context.params, strategy.name, context.pool.label_kind
    run = _AUTO.get(kind, strategy.function) if name == "auto" else strategy.function
    picks_regions = kind == "regions" and isinstance(options, RegionParams)
    random = STRATEGIES["ri-random" if picks_regions else "random"].function
    passes = 0
    while not batch.full:
        context.candidates = batch.begin_pass(context.pool.candidates, measure=passes > 0)
        if not len(context.candidates):
            if options.budget is None or not batch.picks:
                context.warn(f"Only {len(batch.picks):,} items meet the constraints, so the batch is short.")
            break
        if passes == PASSES and run != random:
            context.warn(f"{name} made {len(batch.picks):,} picks; the rest are random.")
            run = random
        try:
            resolve_name(f"nextpick_engine.strategies.{run}")(context, options)
        except MissingInput as missing:
            context.warn(f"{missing}, so {name} fell back to random picks.")
            run = random
        passes += 1
    return _with_predicted_classes(context)


def _with_predicted_classes(context: Context) -> list[Pick]:
    picks, kind = context.batch.picks, context.pool.label_kind
    if not picks or context.diagnostics["probabilities"] == "none" or kind not in ("class", "classes"):
        return picks
    if kind == "classes":
        likely = (context.probabilities(context.batch.rows) > 0.5).cpu().numpy()
        return [
            replace(pick, likely_classes=tuple(row.nonzero()[0].tolist()))
            for pick, row in zip(picks, likely, strict=True)
        ]
    classes = context.predicted_classes(context.batch.rows).tolist()
    return [replace(pick, predicted_class=index) for pick, index in zip(picks, classes, strict=True)]
