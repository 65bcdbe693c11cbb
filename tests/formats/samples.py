"""Small made-up files in other tools' formats."""

import io
import json

import numpy as np
from PIL import Image

CONLL = "We\tO\nflew\tO\nto\tO\nNew\tB-place\nYork\tI-place\n:-)\tO\n\n"
CONLL += "#\tO\nAda\tB-person\nBo\tB-person\n\nHi\tO\n\n"
SIZE = (200, 100)


def span(start, end, label):
    return {"start": start, "end": end, "label": label}


def box(x, y, width, height, label):
    return {"x": x, "y": y, "width": width, "height": height, "label": label}


BOXES = {"a": [box(20, 10, 50, 40, "dog"), box(0, 0, 200, 100, "cat")], "b": []}


def picture(size=SIZE, format="JPEG"):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    Image.fromarray(pixels).save(content := io.BytesIO(), format)
    return content.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def voc(boxes, size=SIZE):
    objects = "".join(
        f"<object><name>{b['label']}</name><bndbox><xmin>{b['x'] + 1}</xmin><ymin>{b['y'] + 1}</ymin>"
        f"<xmax>{b['x'] + b['width']}</xmax><ymax>{b['y'] + b['height']}</ymax></bndbox></object>"
        for b in boxes
    )
    return (
        f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}</annotation>"
    )


COCO = {
    "images": [
        {"id": n, "file_name": f"{name}.jpg", "width": 200, "height": 100} for n, name in enumerate("ab")
    ],
    "categories": [{"id": 3, "name": "cat"}, {"id": 7, "name": "dog"}],
    "annotations": [
        {"image_id": 0, "category_id": 7, "bbox": [20, 10, 50, 40]},
        {"image_id": 0, "category_id": 3, "bbox": [0, 0, 200, 100]},
    ],
}
ANNOTATIONS = {
    "voc": {f"Annotations/{name}.xml": voc(boxes) for name, boxes in BOXES.items()},
    "coco": {"annotations/instances.json": COCO},
    "yolo": {
        "data.yaml": "names:\n  0: cat\n  1: dog\n",
        "labels/a.txt": "1 0.225 0.3 0.25 0.4\n0 0 0 1 0 1 1\n",
        "labels/b.txt": "",
    },
}


def annotated(folder, kind):
    """The images a and b have `BOXES`, and nobody has looked at c."""
    return write(folder, {f"images/{name}.jpg": picture() for name in "abc"} | ANNOTATIONS[kind])
