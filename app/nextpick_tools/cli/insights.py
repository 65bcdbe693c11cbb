"""Commands that show how labelling is going, and take the labels out."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick_tools.cli import output
from nextpick_tools.cli.items import Conditions
from nextpick_tools.cli.labelling import label_in_cell
from nextpick_tools.cli.options import AsJson, PoolName, Url, grouped
from nextpick_tools.cli.output import Failure, counted, note, progress_bar, warn
from nextpick_tools.cli.service import connect, follow

if TYPE_CHECKING:
    from nextpick.schemas.fields import T
    from nextpick.schemas.reports import Control, Estimate, Report
    from nextpick.schemas.views import View

Wait = Annotated[float, typer.Option(min=0, help="Seconds to wait for a result that is up to date.")]

_QUIET_SECONDS = 10
_ADVICE = {"too_early": "Too early to tell. ", "continue": "Go on. ", "stop": "You can stop. "}
_VERDICTS = {"better": "is better than", "worse": "is worse than", "unclear": "cannot yet be told from"}


def _patiently(fetch: "Callable[[float], View[T]]", wait: float) -> "View[T]":
    """Says early what holds a view up, and waits on, since a worker may yet come."""
    view = fetch(min(wait, _QUIET_SECONDS))
    warn(notice.message for notice in view.notices)
    return fetch(wait - _QUIET_SECONDS) if view.stale and view.job and wait > _QUIET_SECONDS else view


def _result(view: "View[T]") -> "T":
    if view.result is None:
        raise Failure(
            view.error or "There is no result yet. Is a worker running? `nextpick workers` shows them."
        )
    if view.error:
        warn([view.error])
    elif view.stale and view.computed_at:
        warn([f"The pool has changed since this was computed, at {output.cell(view.computed_at)}."])
    return view.result


def report(pool: PoolName, wait: Wait = 600, as_json: AsJson = False, url: Url = None) -> None:
    """Show accuracy, labels saved and whether to stop."""
    with connect(url) as client, progress_bar() as update:
        update("Computing the report", 0, None)
        view = _patiently(lambda seconds: client.report(pool, wait=seconds), wait)
    found = _result(view)
    if as_json:
        output.json_lines([found])
        warn(found.warnings)
    else:
        _print_report(found)


def _share(estimate: "Estimate | None", metric: str = "accuracy") -> str | None:
    from nextpick.schemas.reports import score_text

    if estimate is None:
        return None
    return "{} ({} to {})".format(*(score_text(metric, one) for one in dict(estimate).values()))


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
        print(output.printable(f"Always answering {label} would give {figure}."))
    if weakest := [f"{one.name} ({one.recall.value:.0%})" for one in found.weakest_classes if one.recall]:
        print(output.printable(f"The classes with the lowest recall are {', '.join(weakest)}."))
    for warning in found.warnings:
        print(output.printable(warning))
    if found.control:
        print(_against_random(found.control))
    if found.saving:
        print(found.saving.message)
    for topic in found.new_topics:
        print(f"A new topic: {counted(topic.items, 'uploaded item')} unlike all that the pool had, such as")
        output.table(("", example.id, example.text) for example in topic.examples)
    stopping = found.stopping
    advice = "" if stopping.code == "no_items" else _ADVICE.get(stopping.advice, "")
    print(output.printable(advice + stopping.reason))
    if found.curve:
        random = {point.labels: point.accuracy for point in found.control.curve} if found.control else {}
        rows: list[tuple[Any, ...]] = [("labels", found.metric, "with random labels")]
        rows += [
            (point.labels, _share(point.accuracy, found.metric), _share(random.get(point.labels)))
            for point in found.curve
        ]
        print()
        output.table(row[: 3 if random else 2] for row in rows)
    _print_sources(found)
    if found.classes and found.stopping.code != "no_model":
        print()
        output.listing(
            found.classes,
            False,
            "class labels holdout recall precision taken_for",
            lambda c: (c.name, c.labels, c.holdout, _share(c.recall), _share(c.precision), c.confused_with),
        )


def _print_sources(found: "Report") -> None:
    if found.sources:
        print()
        output.listing(
            found.sources,
            False,
            "source suggestions errors sampled accuracy labelled agreement",
            lambda s: (
                s.source,
                s.suggestions,
                s.errors,
                s.sampled,
                _share(s.accuracy),
                s.labelled,
                s.agreement,
            ),
        )
    for pair in found.comparisons:
        verdict = _VERDICTS.get(pair.verdict, pair.verdict)
        lead = (
            f"On the {counted(pair.items, 'item')} that both answered, its lead is {_points(pair.advantage)}."
        )
        print(output.printable(f"{pair.source!r} {verdict} {pair.other!r}. {lead}"))
    if found.class_shares:
        print()
        output.listing(
            found.class_shares, False, "class share_of_pool", lambda c: (c.class_, _share(c.share))
        )


@grouped
def export(
    pool: PoolName,
    to: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help="csv, jsonl, parquet; or for a trainer: huggingface, conll, spacy, coco, yolo, voc, "
            "folders. Default: by the name, or csv."
        ),
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the unlabelled items, with a prediction.")
    ] = False,
    holdout: Annotated[
        bool, typer.Option(help="Leave the holdout out, or keep it: as the test split, for a trainer.")
    ] = True,
    machine_labels: Annotated[
        bool, typer.Option("--machine-labels", help="Add those of a finished pool, and a column source.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(help="The folder that was uploaded, to copy the original images from.")
    ] = None,
    *,
    where: Conditions,
    url: Url = None,
) -> None:
    """Write the labels to a file, with who gave each and why.

    With conditions, such as --state or --job, it has the items that meet them, labelled or not.
    """
    if to is None and format == "parquet" and sys.stdout.isatty():
        raise Failure("Parquet is not for a terminal. Name a file with --output.")
    with connect(url) as client, progress_bar() as update:
        if to is not None:
            update("Exporting", 0, None)
        done = client.export(
            pool,
            to or sys.stdout.buffer,
            format,
            predictions=predictions,
            holdout=holdout,
            machine_labels=machine_labels,
            images=images,
            where=where.given(),
        )
    warn(done.warnings)
    if done.model:
        note(f"Predicted by: {done.model}.")
    if done.stale:
        warn(["The pool has changed since the predictions were made."])
    if to is not None:
        note(f"Wrote {to}.")


def review(
    pool: PoolName,
    reason: Annotated[str | None, typer.Option(help="Only disagreement, or only likely_mislabel.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="Show at most this many.")] = 100,
    wait: Wait = 600,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show disagreements and likely mislabels."""
    with connect(url) as client, progress_bar() as update:
        update("Looking for mislabels", 0, None)
        view = _patiently(lambda seconds: client.review(pool, reason=reason, limit=limit, wait=seconds), wait)
    queue = _result(view)
    note(f"Disagreements: {queue.disagreements:,}. Likely mislabels: {queue.likely_mislabels:,}.")
    output.listing(
        queue.items,
        as_json,
        "id reason label suggestion votes item",
        lambda item: (
            *(item.id, item.reason, item.label, item.suggestion),
            ", ".join(f"{output.cell(vote.annotator)}: {output.cell(vote.label)}" for vote in item.votes),
            output.preview(item.data),
        ),
    )


def settle(
    item: Annotated[str, typer.Argument(metavar="ID")],
    label: Annotated[str, typer.Argument(help="The right label, which may be the present one.")],
    pool: PoolName,
    reviewer: Annotated[str | None, typer.Option(help="Who decided.")] = None,
    url: Url = None,
) -> None:
    """Decide an item that `nextpick review` shows."""
    with connect(url) as client:
        client.settle(pool, {item: label_in_cell(client.pool(pool).task, item, label)}, reviewer)
    note(f"Settled {item!r}.")


def similar(
    pool: PoolName,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    text: Annotated[list[str] | None, typer.Option(help="An example in your own words; repeatable.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-k", min=1, help="How many items.")] = 20,
    offer: Annotated[bool, typer.Option("--offer", help="Put them at the front of the queue.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Find unlabelled items like these, as for a rare class."""
    if not ids and not text:
        raise Failure("Give ids of examples, or --text.")
    with connect(url) as client:
        job = follow(client, client.start_similar(pool, ids or (), limit, offer=offer, texts=text or ()))
        output.picks(client.results(job), as_json)


def annotators(pool: PoolName, as_json: AsJson = False, url: Url = None) -> None:
    """Show each annotator's pace, agreement, error rate and commonest mistakes."""
    with connect(url) as client:
        found = client.annotators(pool).data
    output.listing(
        found,
        as_json,
        "name labels last_day median_seconds skipped leased agreement kappa error_rate",
        lambda a: (
            *(a.name, a.labels, a.labels_last_day, a.median_seconds, a.skipped, a.leased),
            *(a.agreement, a.kappa),
            (rate := a.error_rate) and f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})",
        ),
    )
    for one in () if as_json else found:
        for mistake in one.confusions:
            ids = ", ".join(repr(example.id) for example in mistake.examples)
            times = counted(mistake.count, "time")
            note(f"{one.name!r} probably gave {mistake.said!r} for {mistake.meant!r} {times}, as on {ids}.")
    output.warn(f"{one.name!r} errs far more often than the others." for one in found if one.far_worse)
