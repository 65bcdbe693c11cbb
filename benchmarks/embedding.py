"""How fast the built-in embedder is, beside the same model on batches in the file's order.

python -m benchmarks.embedding TEXTS.csv [--items N]
"""

import argparse
import io
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file
from nextpick.images import inline_image
from nextpick_server.core.settings import DEFAULT_EMBEDDERS
from nextpick_server.core.sql import slices
from nextpick_worker.jobs.embedding import CHUNK_ITEMS
from nextpick_worker.models.embedders import files, networks
from nextpick_worker.models.embedders.local import embed_items


def per_second(count: int, work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return count / (time.process_time() - start)


def photograph(seed: int) -> str:
    content = io.BytesIO()
    blotches = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(blotches).resize((1024, 768)).save(content, "JPEG")
    return inline_image(content.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--items", type=int, default=2048)
    arguments = parser.parse_args()
    batches = read_file(arguments.texts, None, ReadOptions(number_rows=True, allow_extra=True))
    data = [entry for batch in batches for entry in batch.data or () if entry][: arguments.items]
    images = [{"image": photograph(seed)} for seed in range(CHUNK_ITEMS["image"])]
    text_network, _ = (
        networks.load(files.locate(name, None, False), False) for name in DEFAULT_EMBEDDERS.values()
    )
    texts = [entry["text"] for entry in data]
    plain = per_second(
        len(data), lambda: [text_network(some) for some in slices(texts, text_network.batch_size)]
    )
    ours = per_second(len(data), lambda: [embed_items(some) for some in slices(data, CHUNK_ITEMS["text"])])
    print(f"texts a CPU second: {ours:.0f} sorted, {plain:.0f} in the file's order ({ours / plain:.2f}x)")
    print(f"images of 1024 x 768 a CPU second: {per_second(len(images), lambda: embed_items(images)):.1f}")


if __name__ == "__main__":
    main()
