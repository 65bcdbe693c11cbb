"""Joins the answers in a tool's export into one item for each id."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from pydantic_core import to_json

from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.boxes import DETECTION, fault_warnings, fitted
from nextpick.formats.label_cells import respelled
from nextpick.formats.layout import joined_text, text_columns
from nextpick.formats.limits import check_limit, count_values
from nextpick.formats.objects import Record, in_runs, read_records
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.source import Source
from nextpick.formats.tools import doccano, label_studio, prodigy, token_lists
from nextpick.formats.tools.answer import Answer
from nextpick.formats.values import shown, storable_entries
from nextpick.images import image_size
from nextpick.tasks import TASK_SPECS

TOOLS = {"label-studio": label_studio, "prodigy": prodigy, "doccano": doccano, "token-lists": token_lists}
_OUTPUTS = ("embedding", "probabilities", "token_probabilities")

Votes = dict[Any, Any]
"""Each annotator's label."""


def tool_of(records: Iterable[Any]) -> str | None:
    objects = [record for record in records if isinstance(record, dict)]
    return next((name for name, tool in TOOLS.items() if any(map(tool.recognises, objects))), None)


def read_export(tool: str, records: Iterable[tuple[int, Any]], unit: str, source: Source) -> Iterator[Batch]:
    """An item's answers may stand anywhere in the file, so it is read whole."""
    options, limits = source.options, source.limits
    if tool == "label-studio" and options.label_column is None:
        start = list(next(in_runs(records := iter(records)), {}).values())
        options = replace(options, label_column=label_studio.answer_column([one for _, one in start]))
        records = chain(start, records)
    items: dict[Any, Record] = {}
    votes: dict[Any, Votes] = {}
    verdicts: dict[tuple[Any, Any], dict[Any, bool]] = {}
    notes: dict[str | None, None] = {}
    tasks, size = set(), 0
    for place, record in records:
        for answer in _answers(tool, record, f"{unit} {place}", options):
            key = (place,) if answer.item["id"] is None else str(answer.item["id"])
            new = to_json(
                [answer.label, answer.verdict, answer.annotator, None if key in items else answer.item]
            )
            size += len(new) + 8 * count_values(new)
            check_limit(size, limits.block_bytes, "bytes in one export (split it)")
            if key not in items or answer.label:
                items[key] = answer.item
            notes[answer.note] = None
            if answer.verdict:
                verdicts.setdefault((key, answer.annotator), {}).update([answer.verdict])
            if answer.label is not None:
                votes.setdefault(key, {}).pop(answer.annotator, None)
                votes[key][answer.annotator] = answer.label
                tasks.add(answer.task or _task_of(answer.label))
    asked = [str(name) for given in verdicts.values() for name in given]
    spellings = respelled(asked, ())
    binary = len({*asked} - spellings.keys()) == 1 and not votes
    for (key, who), typed in verdicts.items():
        given = {spellings.get(str(name), str(name)): yes for name, yes in typed.items()}
        accepted = [name if yes else f"not {name}" for name, yes in given.items() if yes or binary]
        if accepted:
            label = votes.setdefault(key, {})[who] = sorted({*votes.get(key, {}).get(who, ()), *accepted})
            tasks.add(_task_of(label))
        else:
            notes["Rejected classes give no label, since the file asks about several."] = None
    if options.label_column and not any(label for own in votes.values() for label in own.values()):
        raise invalid_file(
            f"No answer is under {shown(options.label_column)}, which {option('label_column')} names."
        )
    if len(named := sorted(filter(None, tasks))) > 1:
        raise ambiguous_file(f"The file mixes the labels of {' and '.join(named)}.")
    # There is none where each label is one class.
    task = next(iter(named), None)
    has_boxes = task is not None and TASK_SPECS[task].label == "boxes"
    rows, disputed = [], []
    faults: dict[str, list[str]] = {}
    for key, item in items.items():
        own = {who: label for who, label in votes.get(key, {}).items() if task or label != []}
        if not options.votes and own:
            texts = {who: to_json(_comparable(label)) for who, label in own.items()}
            counts = Counter(texts.values())
            disputed += [key] * (len(counts) > 1)
            chosen = max(reversed(own), key=lambda who: counts[texts[who]])
            own = {chosen: own[chosen]}
        for who, label in (own or {None: None}).items():
            if label and has_boxes:
                label = fitted(label, image_size(item.get("data")), str(item["id"]), faults)
            metadata = (item["metadata"] or {}) | ({} if who is None else {"annotator": str(who)})
            outputs = {
                field: metadata.pop(field) for field in _OUTPUTS if isinstance(metadata.get(field), list)
            }
            label = label[0] if task is None and isinstance(label, list) else label
            rows.append(
                item | outputs | {"label": label, "metadata": storable_entries(metadata, limits) or None}
            )
    warnings = [*filter(None, notes), *fault_warnings(faults)]
    if disputed:
        warnings.append(
            f"Items on which annotators differ: {len(disputed):,}, such as {disputed[0]!r}. "
            "The commonest answer was taken, and of equals the last."
        )
    settings = DETECTION if has_boxes else {"task": task} if task else {}
    yield from read_records(rows, source, settings=settings, warnings=warnings)


def _answers(tool: str, record: Any, where: str, options: ReadOptions) -> list[Answer]:
    try:
        fields = record["data"] if isinstance(record.get("data"), dict) else record
        if options.text_column and len(names := text_columns(fields, options)) > 1:
            fields[options.text_column] = joined_text(map(fields.get, names))
        answers: list[Answer] = list(TOOLS[tool].answers(record, options))
    except FormatError as error:
        error.args = (f"At {where}: {error}",)
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FormatError(
            f"The item at {where} is not as {tool} writes one ({type(error).__name__}: {shown(str(error))})."
        ) from error
    content = [answers[0].item.get(field) for field in ("text", "image", "data", "metadata")]
    if where.startswith("row") and not any(content) and answers[-1].label is None:
        raise FormatError(f"The item at {where} has no content. Remove it if it is a note.")
    if options.id_column is None:
        return answers
    inner = [record[key] for key in ("data", "meta") if isinstance(record.get(key), dict)]
    for fields in (*inner, record):
        if options.id_column in fields:
            return [
                replace(answer, item=answer.item | {"id": fields[options.id_column]}) for answer in answers
            ]
    raise FormatError(
        f"The item at {where} has no {shown(options.id_column)}, which {option('id_column')} names."
    )


def _task_of(label: Any) -> str | None:
    if not isinstance(label, list) or not label:
        return None
    if isinstance(label[0], dict):
        return "tokens" if "start" in label[0] else "detection"
    return "multilabel" if len(label) > 1 else None


def _comparable(label: Any) -> Any:
    return sorted(label, key=to_json) if isinstance(label, list) else label
