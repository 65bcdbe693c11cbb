"""Runs the service under load, strikes it with faults, and checks that nothing was lost. Linux only."""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults import faults, guards, invariants
from tests.faults.journal import Journal
from tests.faults.load import Load
from tests.faults.rig import Rig

KINDS = {"production": faults.PRODUCTION, "embedded": faults.EMBEDDED}


def _name(fault):
    return fault.__name__.replace("_", "-")


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("setup", choices=KINDS)
    parser.add_argument("--faults", type=int, help="how many (default: one of each kind)")
    parser.add_argument("--only", nargs="+", choices=list(map(_name, faults.PRODUCTION)), help="these kinds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lease", type=float, default=3, help="NEXTPICK_JOB_LEASE_SECONDS (default: 3)")
    parser.add_argument("--pgbouncer", action="store_true", help="put it in front of Postgres")
    parser.add_argument("--without", choices=guards.GUARDS, help="run a copy that lacks this guard")
    parser.add_argument("--disks", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def _restart_with_private_mounts():
    """Mounts in a namespace of their own vanish with the run, however it ends. That takes root."""
    if (
        shutil.which("unshare")
        and not subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode
    ):
        os.execvp(
            "unshare", ["unshare", "--mount", sys.executable, "-m", "tests.faults", *sys.argv[1:], "--disks"]
        )


def _plan(kinds, count, rng):
    """Every kind comes once before any comes again."""
    plan, weighted = rng.sample(kinds, len(kinds)), kinds + [k for k in kinds if k not in faults.SLOW]
    while len(plan) < count:
        plan += rng.sample(weighted, len(weighted))
    return plan[:count]


def run(options, kinds, folder):
    rng, journal, start = random.Random(options.seed), Journal(), time.monotonic()
    plan = _plan(kinds, options.faults or len(kinds), rng)
    rig = Rig(
        folder / "service",
        embedded=options.setup == "embedded",
        disks=options.disks,
        lease_seconds=options.lease,
        pgbouncer=options.pgbouncer,
        source=options.without and guards.source_without(options.without, folder / "source"),
    )
    with rig:
        with Load(rig, journal, options.seed) as load:
            stage = faults.Stage(rig, load, load.caller(), rng)
            for number, fault in enumerate(plan, 1):
                # The third worker may still be starting after the last fault.
                rig.await_workers(min(2, len(rig.slots)))
                print(
                    f"{time.monotonic() - start:6.1f} s  {number}/{len(plan)} {_name(fault)}", file=sys.stderr
                )
                fault(stage)
                time.sleep(rng.uniform(0, 0.5))
        load.finish_uploads()
        checked = invariants.check(stage.caller, journal, rig.receiver)
    return {
        "faults": dict(Counter(map(_name, plan))),
        "seconds": round(time.monotonic() - start),
        "checked": checked,
        "answers": dict(journal.answers),
        "longest_seconds": {what: round(seconds, 2) for what, seconds in journal.slowest.items()},
        "violations": journal.violations,
    }


def main():
    options = _arguments()
    if not options.disks:
        _restart_with_private_mounts()
        print("No file system can be mounted, so no disk will be filled.", file=sys.stderr)
    kinds = [
        fault
        for fault in KINDS[options.setup]
        if (options.disks or fault not in faults.NEED_DISKS)
        and (options.pgbouncer or fault is not faults.kill_pgbouncer)
        and _name(fault) in (options.only or [_name(fault)])
    ]
    if not kinds:
        sys.exit("None of these faults can be made here.")
    folder = Path(tempfile.mkdtemp(prefix="nextpick-faults-"))
    # Postgres runs as another user.
    folder.chmod(0o755)
    print(f"The service's log is {folder}/service/log. It is kept if the run fails.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = run(options, kinds, folder)
    print(json.dumps(report, indent=2))
    if report["violations"]:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
