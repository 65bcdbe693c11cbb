"""Which version of a pool's model answers, and which are kept. Every function needs the pool's lock."""

from sqlalchemy import Connection

from nextpick_server.core.errors import Conflict
from nextpick_server.store import jobs as job_store
from nextpick_server.store import machine_labels, models
from nextpick_server.store.models import StoredModel
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import webhook_messages

KEPT_VERSIONS = 10
PREDICT_KIND = "predict"


def offer(conn: Connection, pool: PoolRecord, version: int) -> None:
    """A new version takes over, unless it has to wait."""
    new, live = models.get(conn, pool, version), models.live(conn, pool)
    if live is None or live.erased_at is not None:
        _make_live(conn, pool, version, promoted=bool(live and live.promoted))
    elif not why_it_waits(new, live):
        _make_live(conn, pool, version, promoted=False)
    prune(conn, pool)


def why_it_waits(model: StoredModel, live: StoredModel) -> str | None:
    """For a version that is newer than the live one."""
    reasons = [model.card["shortfall"]] if model.card.get("shortfall") else []
    if model.label_version < live.label_version and not reasons and not live.promoted:
        reasons.append(f"It learned from older labels than model {live.version}.")
    if live.promoted:
        reasons.append(f"Model {live.version} was promoted by hand, and stays until it is released.")
    return " ".join(reasons) or None


def promote(conn: Connection, pool: PoolRecord, version: int) -> None:
    models.get(conn, pool, version)
    _make_live(conn, pool, version, promoted=True)
    prune(conn, pool)


def release(conn: Connection, pool: PoolRecord, version: int) -> None:
    """The newest version takes over if only the promotion has held it back, but not after a roll-back."""
    if not models.get(conn, pool, version).live:
        raise Conflict("model_not_live", f"Model {version} is not live, so there is nothing to release.")
    models.set_live(conn, pool, version, promoted=False)
    (newest,) = models.newest_first(conn, pool, limit=1)
    if newest.card.get("held_back_by") == version and not newest.card.get("shortfall"):
        _make_live(conn, pool, newest.version, promoted=False)
        prune(conn, pool)


def delete(conn: Connection, pool: PoolRecord, version: int) -> None:
    if models.get(conn, pool, version).live:
        raise Conflict("model_live", f"Model {version} is live. Promote another one first.")
    models.keep_only(conn, pool, {one.version for one in models.newest_first(conn, pool)} - {version})


def prune(conn: Connection, pool: PoolRecord) -> None:
    """Versions that a report or a goal has stored do not push out those that someone asked for."""
    found = models.newest_first(conn, pool)
    clean = [one for one in found if one.erased_at is None]
    requested = [one for one in clean if one.card.get("requested", True)]
    audit = machine_labels.current(conn, pool)
    needed = [one for one in clean if audit and one.version == audit.model]
    needed += [one for one in found if one.live]
    kept = [*clean[:KEPT_VERSIONS], *requested[:KEPT_VERSIONS], *needed]
    models.keep_only(conn, pool, {one.version for one in kept})


def fall_back(conn: Connection, pool: PoolRecord) -> None:
    """Once an erased live version's time is up, the newest that was not found worse answers."""
    prune(conn, pool)
    earlier = [one for one in models.newest_first(conn, pool) if not one.card.get("shortfall")]
    if earlier:
        _make_live(conn, pool, earlier[0].version, promoted=False)


def _make_live(conn: Connection, pool: PoolRecord, version: int, *, promoted: bool) -> None:
    before = models.live(conn, pool)
    models.set_live(conn, pool, version, promoted=promoted)
    if before is None or before.version != version:
        models.amend(conn, pool, version, {"shortfall": None, "held_back_by": None})
        # The next export takes its predictions from this model.
        job_store.drop_ended(conn, pool.id, PREDICT_KIND)
        previous = before and before.version
        webhook_messages.announce(
            conn, pool, "model.live", version=version, previous=previous, promoted=promoted
        )
