"""Takes labels in. Requests that wait for one pool are written in one transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice

from sqlalchemy import Connection

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.formats.values import checked_label
from nextpick.schemas.labels import LabelsAccepted, LabelsIn
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Refusal, invalid_item
from nextpick_server.core.sql import NOT_UNIQUE
from nextpick_server.store import class_history, idempotency, label_writer, second_opinions
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.keys import Caller
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import assessments, auto_select

_REFUSED = (Refusal, FormatError)


@dataclass(frozen=True, eq=False)
class Post:
    body: LabelsIn
    caller: Caller
    receipt: Receipt | None = None
    final: bool = False

    def __post_init__(self) -> None:
        """Each label gets the annotator that the key may act as."""
        for given in self.body.labels:
            given.annotator = self.caller.acting_as(given.annotator)
            if self.body.own_only and not self.final and given.annotator is None:
                cause = "`own_only` needs its annotator."
                raise invalid_item("invalid_request", given.id, "annotator", cause)

    def own_only(self, annotator: str | None) -> bool:
        if self.caller.annotator is not None:
            return True
        return annotator is not None if self.body.own_only is None else self.body.own_only


def add(conn: Connection, name: str, post: Post) -> LabelsAccepted:
    """One post, within a transaction that looks after its receipt."""
    (answer,) = _add_together(conn, name, [replace(post, receipt=None)]).values()
    if isinstance(answer, Exception):
        raise answer
    return answer


def add_all(db: Database, name: str, posts: list[Post]) -> list[LabelsAccepted | Exception]:
    """Each post is applied whole or refused whole, as if they had come one after another."""
    # A refusal that comes in the middle of the writing does not say whose it is.
    with suppress(*_REFUSED, *NOT_UNIQUE), db.write() as conn:
        answers = _add_together(conn, name, posts)
        return [answers[post] for post in posts]
    return [_add_alone(db, name, post) for post in posts]


def _add_alone(db: Database, name: str, post: Post) -> LabelsAccepted | Exception:
    try:
        with db.write() as conn:
            return idempotency.once(conn, post.receipt, LabelsAccepted, lambda conn: add(conn, name, post))
    except Exception as error:
        return error


def _add_together(conn: Connection, name: str, posts: list[Post]) -> dict[Post, LabelsAccepted | Exception]:
    pool = pool_store.get(conn, name, lock=True)
    label_version = pool.label_version
    keys = item_store.find_keys(conn, pool.id, {given.id for post in posts for given in post.body.labels})
    answers: dict[Post, LabelsAccepted | Exception] = {}
    for wave in _waves(pool, posts):
        earlier = idempotency.earlier_answers(conn, [p.receipt for p in wave if p.receipt], LabelsAccepted)
        accepted = {}
        for post in wave:
            try:
                if post.receipt in earlier:
                    answers[post] = earlier[post.receipt]
                else:
                    accepted[post] = _accept(conn, pool, post, keys)
            except _REFUSED as refusal:
                answers[post] = refusal
        recorded = _record(conn, pool, accepted)
        idempotency.keep(conn, {post.receipt: answer for post, answer in recorded.items() if post.receipt})
        answers |= recorded
    if pool.label_version > label_version:
        auto_select.consider(conn, pool)
        assessments.consider(conn, pool, label_version)
    return answers


def _waves(pool: PoolRecord, posts: list[Post]) -> Iterator[list[Post]]:
    """Groups that could each be one request. Posts for one item, or with one receipt, keep their order."""
    while posts:
        wave: list[Post] = []
        later: list[Post] = []
        seen: dict[str, set[str | None]] = {}
        receipts = set()
        for post in posts:
            clashes = bool(_repeats(pool, post.body, seen))
            if post.receipt is not None:
                clashes |= post.receipt.id in receipts
                receipts.add(post.receipt.id)
            (later if wave and clashes else wave).append(post)
        yield wave
        posts = later


def _accept(conn: Connection, pool: PoolRecord, post: Post, found: Mapping[str, int]) -> list[Entry]:
    """Checks a post and adds its new classes. If it refuses, nothing has been written."""
    body = post.body
    for item in _repeats(pool, body, {}):
        raise invalid_item("repeated_item", item, "id", "it is labelled twice in this request.")
    keys = item_store.keys_among(found, pool, [given.id for given in body.labels])
    data = item_store.facts(conn, "data", pool.version, keys) if pool.task.check_against else {}
    entries = []
    for key, given in zip(keys, body.labels, strict=True):
        label = None
        if given.label is not None:
            checked_label(given.label, given.id, DEFAULT_LIMITS)
            label = pool.task.read(given.id, given.label, data.get(key))
        own_only, sender = post.own_only(given.annotator), post.caller.name
        entries.append(Entry(key, given.id, label, given.annotator, post.final, sender, own_only))
    if names := class_history.present_names(conn, pool, [e.label for e in entries], body.class_epoch):
        entries = [replace(e, label=e.label and pool.task.rename(e.label, names)) for e in entries]
    add_classes(conn, pool, entries, provisional=all(entry.own_only for entry in entries))
    return entries if post.final or body.own_only is False else second_opinions.marked(conn, pool, entries)


def _record(
    conn: Connection, pool: PoolRecord, accepted: Mapping[Post, Sequence[Entry]]
) -> dict[Post, LabelsAccepted]:
    """Either all the posts are decisions, or none is."""
    entries = [entry for own in accepted.values() for entry in own]
    source = "review" if any(post.final for post in accepted) else "labels"
    outcomes = iter(label_writer.record(conn, pool, entries, source) if entries else ())
    answers = {}
    for post, own in accepted.items():
        its = list(islice(outcomes, len(own)))
        recorded = sum(outcome.recorded for outcome in its)
        answers[post] = LabelsAccepted(
            recorded=recorded,
            unchanged=len(own) - recorded,
            labelled=pool.labelled_count,
            overruled=[entry.id for entry in compress(own, (outcome.overruled for outcome in its))],
        )
    return answers


def _repeats(pool: PoolRecord, body: LabelsIn, seen: dict[str, set[str | None]]) -> list[str]:
    """The items named before, other than for another annotator's vote. Adds the body's to `seen`."""
    repeated = []
    for given in body.labels:
        voters = seen.setdefault(given.id, set())
        voter = given.annotator if pool.settings.labels_per_item > 1 else None
        if voters and (voter is None or not voters.isdisjoint({voter, None})):
            repeated.append(given.id)
        voters.add(voter)
    return repeated


def add_classes(conn: Connection, pool: PoolRecord, entries: Iterable[Entry], *, provisional: bool) -> None:
    """Those that the labels name for the first time. A `provisional` one goes again with its last label."""
    add = class_history.add_provisional if provisional else pool_store.learn_classes
    add(conn, pool, new_classes(pool, entries))


def new_classes(pool: PoolRecord, entries: Iterable[Entry]) -> set[str]:
    """The classes that the labels would add, if the pool allows that."""
    known, new = set(pool.classes), set()
    for entry in entries:
        for name in () if entry.label is None else pool.task.classes_of(entry.label):
            if name not in known and not pool.settings.open_classes:
                cause = f"the pool has no class {name!r}. Add it to the pool's classes first."
                raise invalid_item("unknown_class", entry.id, "label", cause, {"class": name})
            new.add(name)
    return new - known
