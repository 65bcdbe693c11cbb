"""Corrects a model's own estimates of being wrong by what audits show. Only forecasts depend on it."""

from dataclasses import dataclass

import numpy as np

from nextpick_engine.pool import Mask, Numbers

SPREAD = 0.15
"""The prior's standard deviation for the logarithm of `power`."""
FLOOR_PENALTY = 3
"""The log-likelihood that another `floor` must gain."""
PRIOR_DRAWS = 20
"""The present `floor` weighs as much as so many draws."""
_FLOORS = np.append(0, np.geomspace(0.002, 0.95, 24))
_SHIFTS = np.linspace(-1, 1, 41)


@dataclass(frozen=True)
class Calibration:
    """An answer that the model doubts with the chance p is wrong with floor + (1 − floor) · p^power."""

    power: float = 1
    floor: float = 0

    def __call__(self, chances: Numbers) -> Numbers:
        return self.floor + (1 - self.floor) * chances**self.power

    def after(self, chances: Numbers, wrong: Mask) -> "Calibration":
        """The mode of the posterior, given random draws with these chances."""
        powers, floors = self.power * np.exp(_SHIFTS), np.append(self.floor, _FLOORS)
        raised = (chances ** powers[:, None]).clip(1e-9, 1 - 1e-9)
        prior = self.floor * np.log(floors + 1e-9) + (1 - self.floor) * np.log1p(-floors)
        prior = PRIOR_DRAWS * prior - FLOOR_PENALTY * (floors != self.floor)
        scores = (
            np.log(floors[:, None, None] + (1 - floors[:, None, None]) * raised[:, wrong]).sum(axis=2)
            + np.log1p(-raised[:, ~wrong]).sum(axis=1)
            + (np.log1p(-floors) * (~wrong).sum() + prior)[:, None]
            - (_SHIFTS / SPREAD) ** 2 / 2
        )
        floor, power = np.unravel_index(scores.argmax(), scores.shape)
        return Calibration(float(powers[power]), float(floors[floor]))
