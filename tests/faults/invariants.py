"""Compares what the service says at the end with what its callers were told on the way."""

from collections import Counter, defaultdict
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from tests.faults.load import STAMP_SCALE, STAMPED
from tests.support.servers import wait_until

FINAL = ("succeeded", "failed", "cancelled")
_CLOCK_SECONDS = 0.005
"""SQLite's clock has milliseconds."""


def check(caller, journal, receiver):
    """Adds to the journal's violations, and returns how much there was to check."""
    jobs = _check_jobs(caller, journal, receiver)
    for pool in journal.pools.values():
        _check_labels(caller, journal, pool)
        check_leases(journal, pool)
        states = check_snapshots(journal, pool)
        _check_stock(caller, journal, pool)
        _check_rankings(caller, journal, states, [job for job in jobs if job["pool"] == pool.name])
    pools = journal.pools.values()
    return {
        "labels": sum(len(pool.labels) for pool in pools),
        "leases": sum(len(leases) for pool in pools for leases in pool.leases.values()),
        "snapshots": sum(sent.version is not None for pool in pools for sent in pool.snapshots),
        "snapshots given up": sum(sent.version is None for pool in pools for sent in pool.snapshots),
        "reads": sum(len(pool.sightings) for pool in pools),
        "jobs": dict(Counter(job["state"] for job in jobs)),
        "jobs run again": sum(job["attempt"] > 1 for job in jobs),
        "job errors": dict(Counter(job["error"] for job in jobs if job["error"])),
    }


def _check_labels(caller, journal, pool):
    history = caller.everything(f"/pools/{pool.name}/labels/history")
    stored = Counter((event["id"], event["annotator"], event["label"]) for event in history)
    acknowledged = Counter(entry[:3] for entry in pool.labels)
    lost, extra = acknowledged - stored, stored - acknowledged
    journal.require(not lost, "labels", f"{pool.name} lost {list(lost)[:5]}")
    journal.require(not extra, "labels", f"{pool.name} has {list(extra)[:5]} more often than it was sent")
    labelled = {entry["id"] for entry in caller.everything(f"/pools/{pool.name}/labels")}
    differing = labelled ^ {item for item, *_ in acknowledged}
    journal.require(not differing, "labels", f"{pool.name} is wrong about {sorted(differing)[:5]}")


def check_leases(journal, pool):
    """When a lease was granted, fewer others than the quota held the item or had labelled it."""
    votes = defaultdict(list)
    for item, annotator, _, acknowledged in pool.labels:
        votes[item].append((annotator, acknowledged))
    for item, leases in pool.leases.items():
        for lease in leases.values():
            early = lease.granted + _CLOCK_SECONDS
            others = {annotator for annotator, time in votes[item] if time < lease.granted - _CLOCK_SECONDS}
            others |= {
                other.annotator
                for other in leases.values()
                if other.granted <= lease.granted and early < min(other.expires, other.given_up)
            }
            others.discard(lease.annotator)
            detail = f"{pool.name}/{item} went to {lease.annotator} while {sorted(others)} had it"
            journal.require(len(others) < pool.quota, "leases", detail)


def check_snapshots(journal, pool):
    """Each read showed one whole version, no older than the last acknowledged. Returns the versions."""
    states = [{}]
    for sent, following in zip(pool.snapshots, [*pool.snapshots[1:], None], strict=True):
        if sent.version is None and (following is None or following.version != len(states) + 1):
            continue
        detail = f"{pool.name} acknowledged version {sent.version} in place of {len(states)}"
        journal.require(sent.version in (None, len(states)), "snapshots", detail)
        states.append(({} if sent.mode == "replace" else states[-1]) | dict.fromkeys(sent.ids, sent.number))
    versions = {frozenset(state.items()): version for version, state in enumerate(states)}
    for acknowledged, stamps in pool.sightings:
        version = versions.get(frozenset(stamps.items()))
        detail = f"{pool.name} showed a mixture that no snapshot made, after version {acknowledged}"
        journal.require(version is not None, "snapshots", detail)
        detail = f"{pool.name} showed version {version} after it had acknowledged {acknowledged}"
        journal.require(version is None or version >= acknowledged, "snapshots", detail)
    return states


def _check_stock(caller, journal, pool):
    present = {item["id"] for item in caller.everything(f"/pools/{pool.name}/items") if item["in_pool"]}
    differing = present.difference(STAMPED) ^ pool.stock
    journal.require(not differing, "snapshots", f"{pool.name} is wrong about {sorted(differing)[:5]}")


def _check_rankings(caller, journal, states, jobs):
    """Scores carry the stamps too, so a ranking by score shows which snapshots the worker saw."""
    for job in jobs:
        if job["strategy"] == "score" and job["state"] == "succeeded":
            results = caller.everything(f"/jobs/{job['id']}/results")
            stamps = {result["id"]: int(result["score"] // STAMP_SCALE) for result in results}
            detail = f"job {job['id']} did not rank version {job['version']} of {job['pool']}"
            journal.require([stamps] == states[job["version"] : job["version"] + 1], "snapshots", detail)


def _check_jobs(caller, journal, receiver):
    """Each end of a job is counted in the metrics and makes a webhook message with an id of its own."""
    names = [pool["name"] for pool in caller.everything("/pools")]
    for name in names:
        caller.insist("PATCH", f"/pools/{name}", json={"auto_select": False})

    def settled():
        active = [
            job
            for state in ("running", "queued", "running")
            for job in caller.everything("/jobs", state=state)
        ]
        return not active and not any(caller.get(f"/pools/{name}/webhook")["pending"] for name in names)

    with suppress(TimeoutError):
        wait_until(settled, "the last jobs", 90)
    jobs = caller.everything("/jobs")
    ends = defaultdict(dict)
    for delivery in receiver.deliveries:
        ends[delivery.job["id"]][delivery.headers["webhook-id"]] = delivery.job["state"]
    for job in jobs:
        told = list(ends[job["id"]].values())
        detail = f"job {job['id']} is {job['state']}, and its ends were {told}"
        journal.require(job["state"] in FINAL and told == [job["state"]], "jobs", detail)
    lost = set(journal.jobs) - {job["id"] for job in jobs}
    journal.require(not lost, "jobs", f"{sorted(lost)} are lost")
    families = text_string_to_metric_families(caller.http.get("/metrics").text)
    counted = sum(s.value for family in families for s in family.samples if s.name == "nextpick_jobs_total")
    journal.require(counted == len(jobs), "jobs", f"{len(jobs)} jobs ended {counted:g} times")
    return jobs
