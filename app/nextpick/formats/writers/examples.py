"""What every writer is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nextpick.formats.batch import FormatError
from nextpick.formats.bio import TOKENIZED, tags_of, token_places
from nextpick.tasks import TASK_SPECS, TaskSpec


@dataclass(frozen=True)
class Example:
    id: str
    label: Any
    data: dict[str, Any]
    metadata: dict[str, Any]
    split: str
    """`test` for the holdout, and else `train`."""

    @property
    def text(self) -> str:
        if not isinstance(text := self.data.get("text"), str):
            raise FormatError(f"Item {self.id!r} has no text, which this format needs.", item=self.id)
        return text


@dataclass(frozen=True)
class DataSet:
    task: str
    classes: list[str]
    box_unit: str | None
    examples: Callable[[], Iterator[Example]]
    """May be called several times."""
    originals: Path | None = None
    """The folder that the images were uploaded from."""
    losses: Counter[str] = field(default_factory=Counter)
    """What the writer could not keep, and how often."""

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS[self.task]

    def splits(self) -> dict[str, Iterator[Example]]:
        def only(split: str) -> Iterator[Example]:
            return (example for example in self.examples() if example.split == split)

        return {split: only(split) for split in ("train", "test") if next(only(split), None)}

    def tagged(self, example: Example) -> tuple[list[str], list[str]]:
        """The tokens, and their IOB2 tags."""
        text, spans = example.text, example.label if self.spec.label == "spans" else []
        places = token_places(text, spans, tokenized=bool(example.metadata.get(TOKENIZED)))
        tags, lost = tags_of(places, spans)
        self.losses["Spans that have no tags, since they overlap a longer one"] += lost
        return [text[start:end] for start, end in places], tags
