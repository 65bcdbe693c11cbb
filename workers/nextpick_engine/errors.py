"""Errors that the caller can act on."""


class SelectionError(ValueError):
    """The pool or the parameters rule the selection out. The message says why."""


class MissingInput(SelectionError):
    """The pool lacks what the strategy ranks by. `select` answers with a random batch and a warning."""


class BadParameter(SelectionError):
    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name
        """None where several parameters do not go together."""


class UnknownParameter(BadParameter):
    pass
