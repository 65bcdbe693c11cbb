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

from nextpick_engine.evaluation.copies import one_copy_of, with_copies
from nextpick_engine.pool import Mask, Numbers, Rows

_STREAMS = {"holdout": 1, "control": 2, "map": 3, "head": 4, "order": 5}


def random_keys(seed: int, arm: str, row_count: int) -> Numbers:
    """Uniform on [0, 1). A row keeps its key as the pool grows.

    NumPy promises that a bit generator's raw stream never changes, but not that `Generator.random` does not.
    """
    return (np.random.PCG64([seed, _STREAMS[arm]]).random_raw(row_count) >> np.uint64(11)) * 2.0**-53


def draw_order(keys: NDArray[np.floating], eligible: Mask, count: int) -> Rows:
    rows = np.flatnonzero(eligible)
    if count < len(rows):
        rows = rows[np.argpartition(keys[rows], count)[:count]]
    return rows[np.argsort(keys[rows])]


def holdout_reserve(seed: int, share: float, copies: Rows, drawn: Mask, seen: Mask) -> Mask:
    """The rows that only the holdout may offer. An item that was `seen` with a label cannot join it."""
    in_reserve = ~outside_holdout(seed, share, copies) & ~with_copies(seen, copies)
    return with_copies(drawn, copies) | in_reserve


def outside_holdout(seed: int, share: float, copies: Rows) -> Mask:
    """The rows whose vectors a model may learn from without a label. The holdout stands for unseen items."""
    return (random_keys(seed, "holdout", len(copies)) >= share)[copies]


def plan(
    shares: Mapping[str, float], served: Mapping[str, int], length: int, *, measuring: bool = False
) -> list[str]:
    """The arm of each place in a ranking, given how many items each arm has had.

    Only the top of a ranking is labelled before the next one replaces it, so the shares must hold wherever
    it is cut. An arm that is behind catches up at twice its share, as does the holdout while `measuring`.
    """
    had, placed, arms = Counter(served), Counter[str](), []
    before = had.total()
    if measuring:
        had["holdout"] = -length
    for place in range(1, length + 1):
        owed = {
            arm: share * (before + place) - had[arm] - placed[arm]
            for arm, share in shares.items()
            if placed[arm] < min(2 * share * place, max(1, int(2 * share * length + 1e-9)))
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
        for arm in (planned, "active", *(["holdout", "copies"] if exhausted else [])):
            if (row := next(waiting.get(arm, picks), None)) is not None:
                mixed[row] = "holdout" if arm == "copies" else arm
                break
        else:
            break
    return mixed


class Mixer:
    """Lays out one batch: the arms' draws among the strategy's picks, and one copy of an item at a time."""

    def __init__(
        self,
        arms: list[str],
        seed: int,
        copies: Rows,
        *,
        free: Mask,
        taken: Mask,
        held_out: Mask,
        draws: bool,
    ) -> None:
        """`arms` are from `plan`. `taken` has a label or is in hand. Without `draws` no arm gets a place."""
        size, count = len(copies), len(arms)
        first = one_copy_of(free & ~with_copies(taken, copies), copies)
        self._arms, self._is_new = arms, first[copies] == np.arange(size)
        self._lines: dict[str, list[int]] = {}
        new = self._is_new & ~held_out
        if draws:
            lines = {
                "holdout": self._is_new & held_out,
                "copies": free & held_out & ~self._is_new,
                "control": new,
            }
            holdout, control = (random_keys(seed, arm, size)[copies] for arm in ("holdout", "control"))
            for arm, rows in lines.items():
                self._lines[arm] = draw_order(control if arm == "control" else holdout, rows, count).tolist()
        spare = arms.count("holdout") - len(self._lines.get("holdout", ()))
        self.wanted = max(1, arms.count("active") + max(0, spare))
        """How many picks to ask the strategy for."""
        self.candidates = new if new.any() else free & ~held_out
        """The rows that the strategy may pick from."""
        further = np.flatnonzero(free & ~held_out & ~self.candidates)
        self.candidates[further[: max(0, self.wanted - int(new.sum()))]] = True

    def mix(self, picks: Sequence[int], *, exhausted: bool) -> dict[int, str]:
        picks = sorted(picks, key=lambda row: not self._is_new[row])
        if not self._lines:
            return dict.fromkeys(picks, "active")
        return interleave(self._arms, picks, self._lines, exhausted=exhausted)


def control_sample(keys: Numbers, eligible: Mask, labelled: Mask, drawn: Mask) -> Rows:
    """The control's labels in the order of its line: those it drew, and those it passed on the way."""
    own = draw_order(keys, eligible & (drawn | ~labelled), int((eligible & drawn & labelled).sum()))
    if not len(own):
        return own
    return draw_order(keys, eligible & labelled & (keys <= keys[own[-1]]), len(keys))
