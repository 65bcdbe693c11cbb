"""The labels that the queue saved over the whole run.

The control measures the queue's speed-up, random labels over queue labels for one accuracy, at its own size.
Beyond that, the logarithm of the speed-up is taken to drift up or down, by `DRIFT` for each e-fold of labels.
"""

import math

from nextpick.schemas.reports import Control, Estimate, Saving

DRIFT = 0.45
"""At 95%. `benchmarks.whole_saving` checks it."""
LUCK = 0.5
"""Likewise: how far the control, as one draw of random labels, may be from the average draw."""


def whole_run(control: Control, labels: int, given: int, holdout: int, available: int) -> Saving:
    """`given` of the `labels` came with the pool, and random labelling can take at most `available`."""
    saved = control.labels_saved
    low, centre, high = (
        math.log(control.labels / max(1, control.labels - some))
        for some in (saved.low, saved.value, saved.high)
    )
    unseen = math.hypot(LUCK, DRIFT * math.log((labels - given) / (control.labels - given)))
    bounds = (centre - math.hypot(centre - low, unseen), centre, centre + math.hypot(high - centre, unseen))
    spent = labels + holdout
    fewest, likely, most = (min(round(labels * math.exp(bound)), max(available, spent)) for bound in bounds)
    net = Estimate(value=likely - spent, low=fewest - spent, high=most - spent)
    message = (
        f"For this accuracy, random labelling would need roughly {likely:,} labels ({fewest:,} to {most:,}). "
        f"You gave {spent:,}, with the holdout, {_verdict(net)}."
    )
    if control.labels < labels:
        message += (
            f" Only the first {control.labels:,} were compared with random ones: the rest is projected."
        )
    return Saving(labels_spent=spent, labels_saved=net, measured_up_to=control.labels, message=message)


def _verdict(net: Estimate) -> str:
    if net.low > 0:
        return f"so the queue saved at least {net.low:,.0f}"
    if net.high < 0:
        return f"so the queue and the holdout cost at least {-net.high:,.0f} more"
    return "so a saving is neither shown nor ruled out"
