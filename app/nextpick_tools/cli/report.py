"""`nextpick report`: how labelling is going."""

from functools import partial
from typing import TYPE_CHECKING, Any

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, PoolName, Wait
from nextpick_tools.cli.output import counted, listing, say, warn
from nextpick_tools.cli.service import Service, follow_view

if TYPE_CHECKING:
    from nextpick.schemas.reports import Control, Estimate, Report

_ADVICE = {"too_early": "Too early to tell. ", "continue": "Go on. ", "stop": "You can stop. "}
_VERDICTS = {"better": "is better than", "worse": "is worse than", "unclear": "cannot yet be told from"}


def report(client: Service, pool: PoolName, wait: Wait = 600, as_json: AsJson = False) -> None:
    """Show accuracy, labels saved and whether to stop."""
    found = follow_view("Computing the report", partial(client.report, pool), wait)
    if as_json:
        output.json_lines([found])
        warn(*found.warnings)
    else:
        _print_report(found)


def _share(estimate: "Estimate | None", metric: str = "accuracy") -> str | None:
    return None if estimate is None else estimate.text(metric)


def _points(lead: "Estimate") -> str:
    return f"{100 * lead.value:.1f} points ({100 * lead.low:.1f} to {100 * lead.high:.1f})"


def _against_random(control: "Control") -> str:
    lead, saved = control.advantage, control.labels_saved
    verdict = _VERDICTS.get(control.verdict, control.verdict)
    return (
        f"At {counted(control.labels, 'label')} the queue {verdict} random.\n"
        f"Its lead is {_points(lead)}, "
        f"and of those first labels it saved {saved.value:,.0f} "
        f"({saved.low:,.0f} to {saved.high:,.0f})."
    )


def _print_report(found: "Report") -> None:
    from nextpick.schemas.reports import METRIC_NAMES, score_text

    name = METRIC_NAMES.get(found.metric, found.metric)
    about = f"The {name} of model {found.model}"
    if found.accuracy:
        print(
            f"{about} is {_share(found.accuracy, found.metric)} with {counted(found.labels, 'label')}, "
            f"on a holdout of {found.holdout.labelled:,}. Brackets hold 95% intervals."
        )
    elif found.cross_validated:
        print(f"{about} by cross-validation on the labelled texts is {_share(found.cross_validated)}.")
    elif found.stopping.code != "no_model":
        print(f"{counted(found.labels, 'label')}. The {name} needs a labelled holdout: see --holdout-share.")
    if baseline := found.baseline:
        figure = score_text(found.metric, baseline.accuracy)
        label = f"{baseline.label:.4g}" if isinstance(baseline.label, float) else repr(baseline.label)
        say(f"Always answering {label} would give {figure}.")
    if weakest := [f"{one.name} ({one.recall.value:.0%})" for one in found.weakest_classes if one.recall]:
        say(f"The classes with the lowest recall are {', '.join(weakest)}.")
    for warning in found.warnings:
        say(warning)
    if found.control:
        print(_against_random(found.control))
    if found.saving:
        print(found.saving.message)
    for topic in found.new_topics:
        print(f"A new topic: {counted(topic.items, 'uploaded item')} unlike all that the pool had, such as")
        output.table(("", example.id, example.text) for example in topic.examples)
    stopping = found.stopping
    advice = "" if stopping.code == "no_items" else _ADVICE.get(stopping.advice, "")
    say(advice + stopping.reason)
    if found.curve:
        random = {point.labels: point.accuracy for point in found.control.curve} if found.control else {}
        share = partial(_share, metric=found.metric)
        rows: list[tuple[Any, ...]] = [("labels", found.metric, "with random labels")]
        rows += [(one.labels, share(one.accuracy), share(random.get(one.labels))) for one in found.curve]
        print()
        output.table(row[: 3 if random else 2] for row in rows)
    _print_sources(found)
    if found.classes and found.stopping.code != "no_model":
        print()
        listing(
            found.classes,
            False,
            "class=name labels holdout recall precision taken_for=confused_with",
            recall=lambda one: _share(one.recall),
            precision=lambda one: _share(one.precision),
        )


def _print_sources(found: "Report") -> None:
    if found.sources:
        print()
        columns = "source suggestions errors sampled accuracy labelled agreement"
        listing(found.sources, False, columns, accuracy=lambda source: _share(source.accuracy))
    for pair in found.comparisons:
        verdict = _VERDICTS.get(pair.verdict, pair.verdict)
        lead = (
            f"On the {counted(pair.items, 'item')} that both answered, its lead is {_points(pair.advantage)}."
        )
        say(f"{pair.source!r} {verdict} {pair.other!r}. {lead}")
    if found.class_shares:
        print()
        listing(
            found.class_shares, False, "class=class_ share_of_pool", share_of_pool=lambda c: _share(c.share)
        )
