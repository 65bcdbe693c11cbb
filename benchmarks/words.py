"""The model of a pool of raw texts from the classes' names alone, and after one label a class.

python -m benchmarks.words DATA
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.finding import columns
from nextpick import Client
from tests.support.in_process import InProcess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with banking77-train.csv and banking77-test.csv")
    data = parser.parse_args().data
    pool, test = (columns(data / f"banking77-{part}.csv") for part in ("train", "test"))
    classes = sorted(set(pool["category"]))

    def accuracy() -> str:
        client.train("tickets")
        found = client.predict("tickets", test["text"]).data
        right = sum(one.label == name for one, name in zip(found, test["category"], strict=True))
        return f"{right / len(found):.1%}"

    with tempfile.TemporaryDirectory() as folder, InProcess(Path(folder)) as api, Client(api.url) as client:
        client.put_pool("tickets", classes=classes, batch_size=len(classes), auto_select=False)
        client.upload("tickets", [{"id": row, "text": text} for row, text in enumerate(pool["text"])])
        print(f"From names alone: {accuracy()}", flush=True)
        picks = client.select("tickets")
        client.add_labels("tickets", {pick.id: pool["category"][int(pick.id)] for pick in picks})
        print(f"With {len(picks)} labels: {accuracy()}")


if __name__ == "__main__":
    main()
