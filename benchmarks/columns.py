"""What a further column does to the model of a pool of texts.

    python -m benchmarks.columns banking77-train.csv text category

The useless columns are random. The useful one decides the label of a quarter of the items.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from nextpick import Client
from nextpick.formats.options import ReadOptions
from nextpick_server.core.settings import Settings
from nextpick_worker.runtime.hosting import serving


def accuracy(client: Client, path: Path, rows: pd.DataFrame, known: int, feature: str | None) -> float:
    pool = f"pool-{len(list(client.pools()))}"
    rows.assign(label=rows["label"][:known]).to_csv(path, index=False)
    client.put_pool(pool, auto_select=False)
    client.upload_file(pool, path, read=ReadOptions(feature_columns=feature))
    client.train(pool)
    others = rows[known:].drop(columns="label").to_dict("records")
    predicted = [one.label for one in client.predict(pool, [{"data": row} for row in others]).data]
    return float((rows["label"][known:] == predicted).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("text")
    parser.add_argument("label")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--labels", type=int, default=300)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    table = pd.read_csv(given.table).sample(given.rows, random_state=0, ignore_index=True)
    rows = pd.DataFrame({"text": table[given.text], "label": table[given.label].astype(str)})
    rows["channel"] = rng.choice(["mail", "chat", "phone", "shop"], len(rows))
    rows["amount"] = rng.normal(size=len(rows)).round(3)
    decided = rows.assign(label=rows["label"].where(rows["channel"] != "phone", "call back"))
    cases = {
        "the text alone": (rows, None),
        "a useless category": (rows, "channel"),
        "a useless number": (rows, "amount"),
        "without the useful column": (decided, None),
        "with the useful column": (decided, "channel"),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Settings.model_construct(data_dir=Path(folder), log_level="warning")) as url,
        Client(url, api_key="") as client,
    ):
        for name, (own, feature) in cases.items():
            found = accuracy(client, Path(folder, "rows.csv"), own, given.labels, feature)
            print(f"{name}: {found:.1%}", flush=True)


if __name__ == "__main__":
    main()
