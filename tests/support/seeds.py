"""A job without a seed draws one at random, so a test of its picks would fail once in a while.

Under pytest, a pool's jobs take the seeds 0, 1, 2 and so on. Benchmarks keep the random ones.
"""

import itertools
import os
from collections import defaultdict
from functools import cache

IN_TESTS = "PYTEST_VERSION" in os.environ


@cache
def count_in_this_process():
    """`ApiPool` seeds the jobs that it asks for. This also reaches those that a service starts by itself."""
    from nextpick_server.store import jobs

    insert, seeds = jobs.insert, defaultdict(itertools.count)

    def seeded(conn, pool, inputs, *, seed, **columns):
        following = next(seeds[conn.engine.url, pool.id, pool.name, columns["kind"]])
        return insert(conn, pool, inputs, seed=following if seed is None else seed, **columns)

    if IN_TESTS:
        jobs.insert = seeded
