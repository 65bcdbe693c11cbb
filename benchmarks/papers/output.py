"""Tables as Markdown, and figures as small PNGs."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    """With a palette, which takes a third of the bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    full_colour = io.BytesIO()
    figure.savefig(full_colour, dpi=100)
    image = Image.open(full_colour).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    image.save(folder / f"{name}.png", optimize=True)
