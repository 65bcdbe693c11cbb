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

KINDS = {"production": faults.PRODUCTION, "replicated": faults.REPLICATED, "embedded": faults.EMBEDDED}


def _name(fault):
    return fault.__name__.replace("_", "-")


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("setup", choices=KINDS)
    parser.add_argument("--faults", type=int, help="how many (default: one of each kind)")
    names = sorted({_name(fault) for kinds in KINDS.values() for fault in kinds})
    parser.add_argument("--only", nargs="+", choices=names, help="these kinds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lease", type=float, default=3, help="NEXTPICK_JOB_LEASE_SECONDS (default: 3)")
    parser.add_argument(
        "--silence", type=float, default=5, help="NEXTPICK_DATABASE_SILENCE_SECONDS (default: 5)"
    )
    parser.add_argument("--pgbouncer", action="store_true", help="put it in front of Postgres")
    parser.add_argument("--without", choices=guards.GUARDS, help="run a copy that lacks this guard")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def _restart_isolated(setup):
    """Mounts and links in private namespaces vanish with the run, however it ends. That takes root."""
    unshare = ["unshare", "--mount", *(["--net"] if setup == "replicated" else [])]
    if shutil.which("unshare") and not subprocess.run([*unshare, "true"], capture_output=True).returncode:
        os.execvp("unshare", [*unshare, sys.executable, "-m", "tests.faults", *sys.argv[1:], "--isolated"])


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
        options.setup,
        isolated=options.isolated,
        lease_seconds=options.lease,
        silence_seconds=options.silence,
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
    if not options.isolated:
        _restart_isolated(options.setup)
        print("No namespace can be made, so no disk will be filled and no host cut off.", file=sys.stderr)
    kinds = [
        fault
        for fault in KINDS[options.setup]
        if (options.isolated or fault not in faults.NEED_ROOT)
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
