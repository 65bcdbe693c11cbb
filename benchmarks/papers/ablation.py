"""DW-MALA's Figures 4, 5c and 14: its ablation, and the classes in each batch.

Two more arms take our two departures from the paper one at a time.
"""

from matplotlib.figure import Figure

from benchmarks.papers.experiment import run
from benchmarks.papers.fashion import (
    AS_WRITTEN,
    BALANCED,
    CLASSES,
    DWDS,
    draw_accuracy,
    fashion_arguments,
    title,
)
from benchmarks.papers.output import print_table, save_figure
from nextpick_tools.simulation.plots import draw_mean, histograms, line_style
from nextpick_tools.simulation.summary import column, entropies, paired_gain, picked, summarise

DRAWN = ("random", "al-mala", "dwus", DWDS, AS_WRITTEN, "dw-mala")
ARMS = (*DRAWN[:-1], "dw-mala:batch=top_k", "dw-mala:bandwidth=1", "dw-mala")


def main() -> None:
    options = fashion_arguments(__doc__)
    results = run(BALANCED, ARMS, options)
    rows = [
        [
            title(name),
            f"{summary.mean_accuracy:.1f}",
            "" if name == AS_WRITTEN else f"{paired_gain(results[name], results[AS_WRITTEN]):+.1f}",
            f"{summary.batch_entropy:.2f}",
        ]
        for name, summary in summarise(results).items()
    ]
    print_table(["Strategy", "Mean accuracy", "Against dw-mala as written", "Batch entropy"], rows)

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    accuracy, entropy = figure.subplots(1, 2)
    draw_accuracy(accuracy, {name: results[name] for name in DRAWN})
    for position, name in enumerate(DRAWN):
        rounds = picked(results[name])
        labels = column(rounds, "labels")[0]
        draw_mean(entropy, labels, entropies(rounds), name, **line_style(name, position))
    entropy.set(xlabel="Labels", ylabel="Class entropy of the batch (nats)", xticks=labels)
    figure.legend(*accuracy.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    save_figure(figure, options.figures, "dw-mala-ablation")

    batches = {title(name): picked(results[name]) for name in (DWDS, AS_WRITTEN, "dw-mala")}
    save_figure(histograms(batches, CLASSES), options.figures, "dw-mala-classes")


if __name__ == "__main__":
    main()
