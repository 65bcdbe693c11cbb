"""DW-MALA's Figures 6 and 8 and Tables 4 and 5: α, sample count, distance and combination."""

from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from benchmarks.papers.experiment import run
from benchmarks.papers.fashion import AS_WRITTEN, BALANCED, NETWORK, fashion_arguments
from benchmarks.papers.output import print_table, save_figure
from nextpick_tools.simulation.summary import column, paired_gain, picked

# The same network, but the embedding joins its three stages: 8 × 7 × 7, 16 × 3 × 3 and 64 values.
EVERY_STAGE = replace(BALANCED, name="every-stage", learner=replace(NETWORK, every_stage=True))
LPIPS = "distance=lpips:layers=[392,144,64]"


@dataclass(frozen=True)
class Sweep:
    title: str
    settings: dict[str, str]
    """By name, what to add to the strategy as written. The paper's own choice adds nothing."""

    def arm(self, name: str) -> str:
        return ":".join(filter(None, (AS_WRITTEN, self.settings[name])))


ALPHAS = {f"{alpha:g}": "" if alpha == 0.75 else f"alpha={alpha}" for alpha in (0, 0.25, 0.5, 0.75, 1)}
SAMPLES = {f"{m:,}": "" if m == 20_000 else f"samples={m}" for m in (10_000, 20_000, 35_000)}
DISTANCES = {
    "Euclidean": "",
    "cosine": "distance=cosine",
    **{f"{k} nearest": f"distance=knn:neighbours={k}" for k in (10, 30)},
    "LPIPS-style": LPIPS,
}
COMBINATIONS = {
    "weighted product": "",
    "weighted sum": "combine=weighted_sum",
    "product": "combine=product",
    "sum": "combine=sum",
}
SWEEPS = (
    Sweep("α", ALPHAS),
    Sweep("Samples", SAMPLES),
    Sweep("Distance", DISTANCES),
    Sweep("Combination", COMBINATIONS),
)


def main() -> None:
    options = fashion_arguments(__doc__)
    random, base = run(BALANCED, ["random", AS_WRITTEN], options).values()
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    rows = []
    for sweep, axes in zip(SWEEPS, figure.subplots(1, len(SWEEPS), sharey=True), strict=True):
        for name, setting in sweep.settings.items():
            (runs,) = run(EVERY_STAGE if setting == LPIPS else BALANCED, [sweep.arm(name)], options).values()
            gain = paired_gain(runs, random)
            axes.errorbar([name], gain.mean, gain.margin, fmt="o", color="C0" if setting else "C3", capsize=3)
            change = f"{paired_gain(runs, base):+.1f}" if setting else ""
            seconds = column(picked(runs), "select_cpu_seconds").mean()
            rows.append([sweep.title, name, f"{gain:+.1f}", change, f"{seconds:.2f}"])
        axes.axhline(0, color="black", linestyle="--", linewidth=1)
        axes.set_title(sweep.title)
        axes.margins(x=0.15)
        axes.grid(axis="y", alpha=0.25)
        axes.set_xticks(range(len(sweep.settings)), sweep.settings, rotation=40, ha="right")
    figure.axes[0].set_ylabel("Gain on random (points)")
    figure.suptitle("Red is the paper's choice; bars are 95% intervals", fontsize="medium")
    save_figure(figure, options.figures, "dw-mala-sweeps")
    print_table(["Sweep", "Value", "Gain on random", "Against the paper's choice", "CPU s a batch"], rows)


if __name__ == "__main__":
    main()
