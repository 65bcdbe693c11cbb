"""The service names classes by text. A user's may be numbers or booleans, and come back as they were."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.client.errors import BadArgument
from nextpick.tasks import TASK_SPECS

FILE = "class-names.json"


class ClassNames:
    def __init__(self, folder: Path, task: str) -> None:
        self._kind, self._folder = TASK_SPECS[task].label, folder
        path = folder / FILE
        self._values: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}

    def name(self, value: Any) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        # A gap turns a column of integers into floats.
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, str) and str(value) not in self._values:
            self._values[str(value)] = value
            self.save(self._folder)
        return str(value)

    def to_service(self, label: Any) -> Any:
        if label is not None and self._kind == "class":
            if isinstance(label, list | set | dict | np.ndarray):
                raise BadArgument(f'A label is one class, not {label!r}. Several need task="multilabel".')
            return self.name(label)
        if self._kind == "classes" and isinstance(label, list | tuple | set | np.ndarray):
            return [self.name(value) for value in label]
        return label

    def to_user(self, label: Any) -> Any:
        if self._kind == "classes" and label is not None:
            return [self._values.get(name, name) for name in label]
        return self._values.get(label, label) if self._kind == "class" else label

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(self._values, default=str))
