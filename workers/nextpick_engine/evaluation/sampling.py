"""The random arms of a pool's queue: which items they draw, and where these go among the strategy's picks.

The seed gives each item a uniform random key for each arm, and an arm draws the lowest keys. So an arm is a
uniform sample whenever it is looked at, and an item that arrives later takes its place in the order.

A holdout drawn from what the strategy had left over would lack the hard items. So the items whose key is
below the holdout's share are reserved from the start. The control needs no reserve: it is trained on, and
takes over the label of any item in its line that the strategy got to first.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.pool import Rows

Mask = NDArray[np.bool_]

_STREAMS = {"holdout": 1, "control": 2, "map": 3, "head": 4}


def random_keys(seed: int, arm: str, row_count: int) -> NDArray[np.float64]:
    """Uniform on [0, 1). A row keeps its key as the pool grows.

    NumPy promises that a bit generator's raw stream never changes, but not that `Generator.random` does not.
    """
    return (np.random.PCG64([seed, _STREAMS[arm]]).random_raw(row_count) >> np.uint64(11)) * 2.0**-53


def draw_order(keys: NDArray[np.floating], eligible: Mask, count: int) -> Rows:
    rows = np.flatnonzero(eligible)
    if count < len(rows):
        rows = rows[np.argpartition(keys[rows], count)[:count]]
    return rows[np.argsort(keys[rows])]


def plan(shares: Mapping[str, float], served: Mapping[str, int], length: int) -> list[str]:
    """The arm of each place in a ranking, given how many items each arm has had.

    Only the top of a ranking is labelled before the next one replaces it, so the shares must hold wherever
    it is cut. An arm that is behind catches up at twice its share.
    """
    had, placed, arms = Counter(served), Counter[str](), []
    before = had.total()
    for place in range(1, length + 1):
        owed = {
            arm: share * (before + place) - had[arm] - placed[arm]
            for arm, share in shares.items()
            if placed[arm] < 2 * share * place
        }
        arm = max(owed, key=owed.__getitem__, default="active")
        arms.append(arm if owed.get(arm, 0) >= 0.5 else "active")
        placed[arms[-1]] += 1
    return arms


def interleave(
    arms: Sequence[str], active: Sequence[int], lines: Mapping[str, Iterable[int]], *, exhausted: bool
) -> dict[int, str]:
    """Rows in order with their arms, up to where the strategy's picks run out.

    If it has `exhausted` the pool, the holdout's reserve fills the rest, so that every item gets its turn.
    """
    picked = set(active)
    waiting = {arm: (row for row in line if row not in picked) for arm, line in lines.items()}
    picks = iter(active)
    mixed: dict[int, str] = {}
    for planned in arms:
        for arm in (planned, "active", *(["holdout"] if exhausted else [])):
            if (row := next(waiting.get(arm, picks), None)) is not None:
                mixed[row] = arm
                break
        else:
            break
    return mixed


def control_sample(keys: NDArray[np.float64], eligible: Mask, labelled: Mask, drawn: Mask) -> Rows:
    """The control's labels in the order of its line: those it drew, and those it passed on the way."""
    own = draw_order(keys, eligible & (drawn | ~labelled), int((eligible & drawn & labelled).sum()))
    if not len(own):
        return own
    return draw_order(keys, eligible & labelled & (keys <= keys[own[-1]]), len(keys))
