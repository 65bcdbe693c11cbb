"""Active learning in a notebook, on the service's own code."""

from nextpick_tools.learner.learner import Learner

__all__ = ["Learner"]
