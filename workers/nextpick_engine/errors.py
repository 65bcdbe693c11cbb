"""Errors that the caller can act on."""


class SelectionError(ValueError):
    """The pool or the parameters rule the selection out. The message says why."""
