"""The public data sets as arrays of frozen features and true labels. The first `train` items are the pool."""

import io
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from benchmarks.tasks.features import Arrays, cell_features, text_features
from nextpick_engine.pool import Floats

CAMVID_GRID = (36, 48)
BCCD_GRID = (24, 32)
BCCD_CLASSES = ("RBC", "WBC", "Platelets")


def camvid(data: Path) -> Arrays:
    with zipfile.ZipFile(data / "camvid.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = np.stack([Image.open(archive.open(name)) for name in names])
        masks = np.stack([Image.open(archive.open(name.replace(".jpg", ".png"))) for name in names])
    train = sum(name.startswith("train/") for name in names)
    return {"cells": cell_features(images, CAMVID_GRID), "masks": masks, "train": np.array(train)}


def bccd(data: Path) -> Arrays:
    height, width = BCCD_GRID
    contents, boxes, train = bccd_images(data)
    images = [Image.open(io.BytesIO(content)).resize((8 * width, 8 * height)) for content in contents]
    return {"cells": cell_features(np.stack(images), BCCD_GRID), "boxes": boxes, "train": np.array(train)}


def bccd_images(data: Path) -> tuple[list[bytes], Floats, int]:
    """The files; each object's image, class, and left, top, right, bottom in cells; and the pool's size."""
    contents, boxes = [], []
    with zipfile.ZipFile(data / "bccd.zip") as archive:
        train, test = (
            archive.read(f"BCCD/ImageSets/Main/{part}.txt").decode().split() for part in ("trainval", "test")
        )
        for row, name in enumerate(train + test):
            contents.append(archive.read(f"BCCD/JPEGImages/{name}.jpg"))
            image = Image.open(io.BytesIO(contents[-1]))
            for found in ElementTree.parse(archive.open(f"BCCD/Annotations/{name}.xml")).iter("object"):
                left, top, right, bottom = (
                    float(found.findtext(f"bndbox/{edge}", "")) * BCCD_GRID[1] / image.width
                    for edge in ("xmin", "ymin", "xmax", "ymax")
                )
                if right > left and bottom > top:
                    boxes.append((row, BCCD_CLASSES.index(found.findtext("name")), left, top, right, bottom))
    return contents, np.array(boxes, np.float32), len(train)


def wnut17(data: Path) -> Arrays:
    train, test = (conll(data / f"wnut17-{part}.conll") for part in ("train", "dev"))
    sentences = train + test
    of_sentences, of_words = text_features([[word for word, _ in sentence] for sentence in sentences])
    return {
        "embeddings": of_sentences,
        "words": of_words.astype(np.float16),
        "tags": np.array([tag for sentence in sentences for _, tag in sentence]),
        "counts": np.array([len(sentence) for sentence in sentences]),
        "train": np.array(len(train)),
    }


def nlupp(data: Path) -> Arrays:
    """The file has no split of its own, so a fixed random quarter is the test set."""
    rows = [json.loads(line) for line in (data / "nlupp-banking.jsonl").read_text("utf-8").splitlines()]
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    intents = sorted({intent for row in rows for intent in row.get("intents", [])})
    return {
        "embeddings": text_features([row["text"].split() for row in rows])[0],
        "labels": np.array([[intent in row.get("intents", []) for intent in intents] for row in rows]),
        "train": np.array(len(rows) * 3 // 4),
    }


def conll(path: Path) -> list[list[list[str]]]:
    sentences: list[list[list[str]]] = [[]]
    for line in path.read_text("utf-8").split("\n"):
        if line.strip():
            sentences[-1].append(line.split("\t"))
        else:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]
