"""Copies of the service with one guard taken out, to show that the checks can fail."""

import shutil
from importlib.resources import files

GUARDS = {
    # Only the holder of a job's latest attempt may renew or end it.
    "attempt-check": (
        "nextpick_server/store/jobs.py",
        "sa.and_(jobs.c.seq == job.seq, jobs.c.attempt == job.attempt, running)",
        "jobs.c.seq == job.seq",
    ),
    # An item is offered only while it has fewer holders than it needs labels.
    "lease-quota": (
        "nextpick_server/store/leasing.py",
        "offers.c.wanted - _HOLDERS",
        "offers.c.wanted + 1 - _HOLDERS",
    ),
    # What a dead upload had staged is removed by the next one.
    "staging-cleanup": ("nextpick_server/store/snapshot_writer.py", "if not was_free:", "if False:"),
    # A worker checks its cache before it uses it.
    "cache-checksum": ("nextpick_worker/data/cache.py", "not copy.is_intact(monitor)", "False"),
}


def source_without(guard, folder):
    """A folder to put first on PYTHONPATH."""
    name, guarded, unguarded = GUARDS[guard]
    package = name.partition("/")[0]
    shutil.copytree(files(package), folder / package)
    text = (folder / name).read_text()
    if text.count(guarded) != 1:
        raise LookupError(f"The guard {guard} is no longer in {name} as it is written here.")
    (folder / name).write_text(text.replace(guarded, unguarded))
    return folder
