"""DW-MALA's Figures 5 and 9 to 13: a UMAP of labelled, unlabelled and picked items, in the first round.

All strategies share that round's network, so one projection serves every panel.
"""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.papers.experiment import run
from benchmarks.papers.fashion import AS_WRITTEN, BALANCED, CLASSES, DWDS, fashion_arguments, title
from benchmarks.papers.output import print_table, save_figure
from nextpick_engine.pool import Floats, Rows
from nextpick_tools.simulation.rounds import Step, Trial
from nextpick_tools.simulation.summary import estimate

ARMS = (DWDS, AS_WRITTEN, "dw-mala", "entropy", "badge", "coreset")


def positions(trial: Trial, step: Step) -> Rows:
    return np.flatnonzero(np.isin(trial.rows, step.rows))


def gap_closed(trial: Trial, step: Step) -> float:
    """The per cent by which the batch shortens the mean distance to a label, in the network's features."""
    features = trial.first_view.embeddings
    before, after = (
        KDTree(features[rows]).query(features)[0].mean()
        for rows in (trial.initial, np.union1d(trial.initial, positions(trial, step)))
    )
    return float(100 * (1 - after / before))


def project(features: Floats) -> Floats:
    # Imported late, since it compiles for half a minute.
    from umap import UMAP

    # Exact neighbours take less time here than compiling UMAP's approximate search.
    distances, neighbours = NearestNeighbors(n_neighbors=15).fit(features).kneighbors(features)
    umap = UMAP(random_state=0, n_jobs=1, precomputed_knn=(neighbours, distances.astype(np.float32)))
    return np.asarray(umap.fit_transform(features))


def draw(points: Floats, trial: Trial, batches: dict[str, Step]) -> Figure:
    figure = Figure(figsize=(11, 7.4), layout="constrained")
    for axes, (name, step) in zip(figure.subplots(2, 3).flat, batches.items(), strict=True):
        axes.scatter(*points.T, s=2, color="0.82", linewidths=0, label="Unlabelled")
        for index, label in enumerate(CLASSES):
            rows = trial.initial[trial.truth[trial.initial] == index]
            axes.scatter(*points[rows].T, s=14, color=colormaps["tab10"](index), linewidths=0, label=label)
        picks = points[positions(trial, step)]
        axes.scatter(*picks.T, s=22, marker="^", facecolors="none", edgecolors="black", label="Picked")
        axes.set(title=title(name), xticks=[], yticks=[])
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=6, frameon=False, markerscale=1.8)
    return figure


def main() -> None:
    options = fashion_arguments(__doc__)
    results = run(BALANCED, ("random", *ARMS), options)
    dataset = BALANCED.load(options.data)
    trials = [Trial(dataset, BALANCED.learner, BALANCED.plan, seed) for seed in range(options.seeds)]
    rows = []
    for name, runs in results.items():
        closed = [gap_closed(trial, steps[1]) for trial, steps in zip(trials, runs, strict=True)]
        rows.append([title(name), f"{estimate(closed):.1f}"])
    print_table(["Strategy", "Fall in the mean distance to a label (%)"], rows)

    kept = options.cache / "projection.npy"
    if not kept.exists():
        np.save(kept, project(trials[0].first_view.embeddings))
    figure = draw(np.load(kept), trials[0], {name: results[name][0][1] for name in ARMS})
    save_figure(figure, options.figures, "dw-mala-umap")


if __name__ == "__main__":
    main()
