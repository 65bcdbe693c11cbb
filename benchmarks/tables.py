"""The model of a mixed table, beside scikit-learn's gradient boosting on one-hot columns.

    python -m benchmarks.tables adult.csv.gz income

Each seed draws the labelled rows at random, and both models are scored on the same other rows. The service
gets the table as a CSV file and no option but the label's column.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

from nextpick import Client
from nextpick.formats.options import ReadOptions
from nextpick_server.core.settings import Settings
from nextpick_worker.runtime.hosting import serving

MOST_ROWS = 6000


def peers(rows: pd.DataFrame, labels: pd.Series, known: int) -> dict[str, float]:
    """Columns with another string in most rows, such as names, are left out."""
    plain = rows.loc[
        :, [rows[name].dtype.kind in "ifb" or rows[name].nunique() < len(rows) / 2 for name in rows]
    ]
    columns = pd.get_dummies(plain).astype(float)
    filled = columns.fillna(columns.mean()).to_numpy()
    models = {
        "GradientBoosting": (GradientBoostingClassifier(random_state=0), filled),
        "HistGradientBoosting": (HistGradientBoostingClassifier(random_state=0), columns.to_numpy()),
    }
    return {
        name: model.fit(values[:known], labels[:known]).score(values[known:], labels[known:])
        for name, (model, values) in models.items()
    }


def ours(client: Client, pool: str, rows: pd.DataFrame, labels: pd.Series, known: int, path: Path) -> float:
    rows.assign(label=labels[:known]).to_csv(path, index=False)
    client.put_pool(pool, auto_select=False)
    client.upload_file(pool, path, read=ReadOptions(number_rows=True))
    client.train(pool)
    others = rows[known:].astype(object).where(rows[known:].notna(), None).to_dict("records")
    predicted = client.predict(pool, [{"data": row} for row in others]).data
    return float((np.array([each.label for each in predicted]) == labels[known:]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("label", help="The column to predict.")
    parser.add_argument("--drop", nargs="*", default=[], help="Columns that give the answer away.")
    parser.add_argument("--labels", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    table = pd.read_csv(given.table, na_values="?", skipinitialspace=True).drop(columns=given.drop)
    table = table.loc[:, ~table.columns.str.startswith("Unnamed")]
    scores = []
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Settings.model_construct(data_dir=Path(folder), log_level="warning")) as url,
    ):
        client = Client(url, api_key="")
        for seed in range(given.seeds):
            rows = table.sample(min(len(table), MOST_ROWS), random_state=seed, ignore_index=True)
            labels = rows.pop(given.label).astype(str)
            own = ours(client, f"table-{seed}", rows, labels, given.labels, Path(folder, "table.csv"))
            scores.append({"nextpick": own} | peers(rows, labels, given.labels))
    points = 100 * pd.DataFrame(scores)
    leads = points.rsub(points["nextpick"], axis=0)
    summary = {"accuracy": points.mean(), "nextpick's lead": leads.mean(), "standard error": leads.sem()}
    print(pd.DataFrame(summary).round(2))


if __name__ == "__main__":
    main()
