"""DW-MALA's Figures 2 and 3 and Table 1: against seven baselines, on balanced and imbalanced pools."""

from matplotlib.figure import Figure

from benchmarks.papers.experiment import run
from benchmarks.papers.fashion import (
    AS_WRITTEN,
    BALANCED,
    LONG_TAIL,
    STEP,
    draw_accuracy,
    fashion_arguments,
    title,
)
from benchmarks.papers.output import print_table, save_figure
from nextpick_tools.simulation.summary import summarise

BASELINES = ("random", "entropy", "coreset", "vaal", "ll4al", "badge", "probcover")
ARMS = (*BASELINES, AS_WRITTEN, "dw-mala")


def main() -> None:
    options = fashion_arguments(__doc__)
    results = {each.name: run(each, ARMS, options) for each in (BALANCED, LONG_TAIL, STEP)}
    summaries = [summarise(each) for each in results.values()]

    rows = []
    for name in ARMS:
        own = [each[name] for each in summaries]
        cells = [f"{each.mean_accuracy:.1f}" if name == "random" else f"{each.gain:+.1f}" for each in own]
        rows.append(
            [title(name), *cells, f"{own[0].accuracy[-1]:.1f}", f"{own[0].select_cpu_seconds.mean:.3f}"]
        )
    print_table(["Strategy", *results, "Last accuracy, balanced", "CPU s a batch"], rows)

    figure = Figure(figsize=(12, 5), layout="constrained")
    for axes, (setting, each) in zip(figure.subplots(1, 3), results.items(), strict=True):
        draw_accuracy(axes, each)
        axes.set_title(setting)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    save_figure(figure, options.figures, "dw-mala-baselines")


if __name__ == "__main__":
    main()
