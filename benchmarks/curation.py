"""How well the map and the search for mislabels work, and what an export of a big pool takes.

python -m benchmarks.curation quality DATA
python -m benchmarks.curation export --items 1000000
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import torch
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.report import load
from nextpick_engine.evaluation.mislabels import likely_mislabels
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.monitor import Monitor
from nextpick_tools.simulation.distortions import noisy_labels
from nextpick_worker.jobs.maps.projection import project
from tests.support.api import ApiPool, npz, ok
from tests.support.deployment import Deployment
from tests.support.servers import Postgres

SAMPLE = 2500
NOISE = 0.05


def quality(folder: Path) -> None:
    print(
        "| Data | Map | PCA | Embeddings | Wrong labels | Flagged | Wrong among them | Among the first 50 |"
    )
    for name in ("banking77", "fashion", "letter"):
        rng = np.random.default_rng(0)
        points, labels = load(folder / f"{name}.npz")
        rows = rng.choice(len(labels), SAMPLE, replace=False)
        points, labels = points[rows] - points[rows].mean(axis=0), labels[rows]
        spaces = (
            project(torch.as_tensor(points), Monitor()),
            PCA(2, random_state=0).fit_transform(points),
            points,
        )
        scores = [f"{cross_val_score(KNeighborsClassifier(), space, labels).mean():.0%}" for space in spaces]
        given = noisy_labels(labels, int(labels.max()) + 1, NOISE, rng)
        everyone = np.arange(SAMPLE)
        model = fit(TrainingSet(points, everyone, everyone, given, class_count=int(labels.max()) + 1))
        assert model.out_of_fold is not None
        flagged = [row for row, _, _ in likely_mislabels(*model.out_of_fold, given)]
        wrong = given != labels
        counts = [wrong.sum(), len(flagged), wrong[flagged].sum(), wrong[flagged[:50]].sum()]
        print(f"| {' | '.join(map(str, [name, *scores, *counts]))} |", flush=True)


def export(items: int, formats: list[str]) -> None:
    rng = np.random.default_rng(0)
    classes = rng.integers(8, size=items)
    points = (rng.normal(size=(items, 8)) + 3 * np.eye(8)[classes]).astype(np.float32)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres()) as postgres,
        Deployment(Path(folder), postgres) as service,
        service.client(timeout=900) as http,
    ):
        pool = ApiPool(http, holdout_share=0.1, labels_per_item=2)
        ok(pool.post("/snapshots", **npz(ids=np.arange(items), embeddings=points)))
        for annotator, noise in (("first", 0), ("second", NOISE)):
            pool.label(dict(enumerate(noisy_labels(classes[:10_000], 8, noise, rng).tolist())), annotator)
        # Started anew, so that the upload's memory is not counted.
        service.api.kill()
        service.api.wait()
        service.start_api()
        api = psutil.Process(service.api.pid)
        print(
            "| Request | Seconds | API's CPU seconds | Answer, MB | API's memory before, MB | At most, MB |"
        )
        exports = [f"export?predictions=true&format={name}" for name in formats]
        for path in ["annotators", "classes", "review?wait=60", "report?wait=60", "map?wait=60", *exports]:
            start, cpu, size = time.monotonic(), sum(api.cpu_times()[:2]), 0
            before = peak = api.memory_info().rss
            with http.stream("GET", f"{pool.path}/{path}") as answer:
                for piece in answer.raise_for_status().iter_bytes():
                    size, peak = size + len(piece), max(peak, api.memory_info().rss)
            figures = [
                time.monotonic() - start,
                sum(api.cpu_times()[:2]) - cpu,
                size / 1e6,
                before / 1e6,
                peak / 1e6,
            ]
            print(f"| `{path}` | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("quality").add_argument("data", type=Path, help="folder of NAME.npz files")
    big = commands.add_parser("export")
    big.add_argument("--items", type=int, default=1_000_000)
    big.add_argument("--formats", default="csv,jsonl,parquet")
    args = parser.parse_args()
    if args.command == "quality":
        quality(args.data)
    else:
        export(args.items, args.formats.split(","))


if __name__ == "__main__":
    main()
