"""How well the map and the search for mislabels work.

python -m benchmarks.curation DATA
"""

import argparse
from pathlib import Path

import numpy as np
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    quality(parser.parse_args().data)


if __name__ == "__main__":
    main()
