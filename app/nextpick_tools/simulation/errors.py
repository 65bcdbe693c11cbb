"""Errors that the user can act on."""


class SimulationError(ValueError):
    """The data or the settings rule the simulation out. The message says why."""
