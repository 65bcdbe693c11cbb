"""A folder for each class, with its images or texts."""

from collections import defaultdict
from pathlib import Path

from nextpick.formats.writers.examples import DataSet
from nextpick.formats.writers.files import Names, image_of, put


def write_class_folders(data_set: DataSet, folder: Path) -> None:
    stems: defaultdict[Path, Names] = defaultdict(Names)
    names = Names()
    folders = {name: names.unique(name) for name in data_set.classes}
    data_set.losses["Classes whose folder had to take another name"] += sum(
        a != b for a, b in folders.items()
    )
    for example in data_set.examples():
        content: bytes | str | None
        content, suffix = (
            image_of(example, data_set)[:2] if "image" in example.data else (example.text, ".txt")
        )
        place = folder / example.split / folders[example.label]
        put(place / (stems[place].stem(example) + suffix), content)
