"""Which of a pool's classes a pretrained model means by a name of its own."""

from collections.abc import Sequence

_SHORTEST_STEM = 3


def matching_class(name: str, classes: Sequence[str]) -> int | None:
    """The class of that name in any letter case, or for capitals such as PER the one that they abbreviate."""
    wanted, known = name.casefold(), [each.casefold() for each in classes]
    if wanted in known:
        return known.index(wanted)
    longer = [index for index, each in enumerate(known) if each.startswith(wanted)]
    return longer[0] if name.isupper() and len(name) >= _SHORTEST_STEM and len(longer) == 1 else None
