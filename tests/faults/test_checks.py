"""The harness itself: its checks catch what they are for, and its guards are still there to take out."""

import pytest

from tests.faults import guards, invariants
from tests.faults.journal import Journal, Lease, PoolJournal, Sent


@pytest.mark.parametrize("guard", guards.GUARDS)
def test_each_guard_can_be_taken_out(guard, tmp_path):
    name, guarded, _ = guards.GUARDS[guard]
    changed = (guards.source_without(guard, tmp_path) / name).read_text()
    assert guarded not in changed
    compile(changed, name, "exec")


@pytest.mark.parametrize(
    ("last_version", "acknowledged", "stamps", "sound"),
    [
        (2, 2, {"a": 1, "b": 3}, True),
        (3, 3, {"a": 2, "b": 3}, True),
        (3, 1, {"a": 2, "b": 2}, True),
        (2, 2, {"a": 2, "b": 3}, False),
        (3, 1, {"a": 2, "b": 1}, False),
        (3, 3, {"a": 2, "b": 2}, False),
        (1, 1, {"a": 1, "b": 3}, False),
    ],
)
def test_half_stale_and_lost_snapshots_are_caught(last_version, acknowledged, stamps, sound):
    """The second snapshot was never acknowledged. The third one's version tells whether it was applied."""
    sent = [
        Sent(1, ["a", "b"], "merge", 1),
        Sent(2, ["a", "b"], "merge"),
        Sent(3, ["b"], "merge", last_version),
    ]
    journal = Journal()
    invariants.check_snapshots(journal, PoolJournal("p", snapshots=sent, sightings=[(acknowledged, stamps)]))
    assert (not journal.violations) == sound


@pytest.mark.parametrize(
    ("quota", "first", "labels", "sound"),
    [
        (1, Lease("x", 0, 10), [], False),
        (2, Lease("x", 0, 10), [], True),
        (1, Lease("x", 0, 4), [], True),
        (1, Lease("x", 0, 10, given_up=4), [], True),
        (1, Lease("x", 0, 10, given_up=3), [("item", "x", "a", 4)], False),
        (2, Lease("x", 0, 10), [("item", "z", "a", 4)], False),
    ],
)
def test_a_lease_beyond_the_quota_is_caught(quota, first, labels, sound):
    journal, leases = Journal(), {"item": {1: first, 2: Lease("y", 5, 15)}}
    invariants.check_leases(journal, PoolJournal("p", quota, labels=labels, leases=leases))
    assert (not journal.violations) == sound
