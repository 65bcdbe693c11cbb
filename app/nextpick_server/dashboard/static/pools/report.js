// The report: the learning curve, the comparison with random labels, and when to stop.

import { colour } from "../charts/frame.js";
import { lineChart } from "../charts/line.js";
import { roundTicks } from "../charts/scales.js";
import { h } from "../core/dom.js";
import { count, counted, percent } from "../core/format.js";
import { card, empty, facts, notice, table } from "../core/widgets.js";
import { computed, freshness, watchComputed } from "./frame.js";

const ADVICE = {
  too_early: ["Too early to tell", "plain"],
  continue: ["Keep labelling", "busy"],
  stop: ["You can stop", "good"],
};
const VERDICTS = {
  better: ["Yes", "good"],
  worse: ["No, worse", "bad"],
  unclear: ["Not clear yet", "plain"],
};

const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
const verdict = ([text, tone]) => h("p.verdict", { class: tone }, text);

function interval(estimate, format, unit = "") {
  if (!estimate) return "–";
  return [
    format(estimate.value),
    unit,
    h("small.muted", ` (${format(estimate.low)} to ${format(estimate.high)})`),
  ];
}

function curveCard({ accuracy, curve, control, holdout, warnings }) {
  if (!curve.length) {
    const why = warnings.length ? warnings : ["It is measured once items of the random holdout have labels."];
    return card("Learning curve", null, empty("No accuracy yet", ...why));
  }
  const point = ({ labels, accuracy: { value, low, high } }) => {
    const text = `${percent(value, 1)} (${percent(low)} to ${percent(high)})`;
    return { x: labels, y: value, low, high, text };
  };
  const series = [{ name: "The queue", paint: colour(0), points: curve.map(point) }];
  if (control?.curve.length)
    series.push({ name: "Random control", paint: colour(1), dashed: true, points: control.curve.map(point) });
  return card(
    "Learning curve",
    `On ${counted(holdout.labelled, "holdout item")}, with 95% intervals`,
    h(
      "p.verdict",
      interval(accuracy, (share) => percent(share, 1), " accuracy"),
    ),
    lineChart({
      label: "Accuracy by number of labels",
      series,
      x: {
        title: "Labels trained on",
        format: count,
        describe: (labels) => counted(labels, "label"),
        ticks: (_, high, wanted) => roundTicks(0, high, wanted, 1),
      },
      y: { format: (share) => percent(share) },
      height: 330,
    }),
  );
}

function stoppingCard({ advice, reason, stability, coverage, expected_gain }) {
  return card(
    "When to stop",
    "For overall accuracy",
    verdict(ADVICE[advice]),
    h("p.muted.sentence", reason.replace(`${ADVICE[advice][0]}: `, "")),
    facts([
      ["Stable predictions", percent(stability, 1)],
      ["Pool covered", percent(coverage, 1)],
      ["Gain from 100 more labels", expected_gain === null ? "–" : `${points(expected_gain)} points`],
    ]),
  );
}

function controlCard({ control, holdout }) {
  const title = "Better than random?";
  if (!control) {
    return card(
      title,
      null,
      verdict(["Not measured", "plain"]),
      h(
        "p.muted",
        holdout.representative === false
          ? "That takes a holdout that stands for the pool."
          : "That takes labels from a random control: see the pool's control_share.",
      ),
    );
  }
  return card(
    title,
    `At ${counted(control.labels, "label")} each`,
    verdict(VERDICTS[control.verdict]),
    facts([
      ["Accuracy, in points", interval(control.advantage, points)],
      [`Labels saved, of the first ${count(control.labels)}`, interval(control.labels_saved, count)],
    ]),
  );
}

function classesCard(classes) {
  if (!classes.some((one) => one.recall)) return null;
  const columns = [
    ["Class", (one) => h("bdi", one.name), "wraps"],
    ["Trained on", (one) => count(one.labels), "number extra"],
    ["Holdout", (one) => count(one.holdout), "number extra"],
    ["Recall", (one) => interval(one.recall, percent), "number"],
    ["Precision", (one) => interval(one.precision, percent), "number"],
    ["Most often taken for", (one) => h("bdi", one.confused_with ?? "–"), "wraps extra"],
  ];
  const weakestFirst = classes.toSorted((a, b) => (a.recall?.value ?? 2) - (b.recall?.value ?? 2));
  return card(
    "Results by class",
    `${counted(classes.length, "class", "classes")}, lowest recall first`,
    h("div.short", table("Results by class", columns, weakestFirst)),
  );
}

/** Two parts of the page: the summary, and the results by class. */
export function report(signal, name) {
  const source = watchComputed(signal, name, "report");
  const summary = computed(source, "report", (result) =>
    h(
      "div.flow",
      h(
        "div.wide-narrow",
        curveCard(result),
        h("div.flow", controlCard(result), stoppingCard(result.stopping)),
      ),
      result.curve.length > 0 && result.warnings.map((warning) => notice("warn", warning)),
    ),
  );
  return [
    h("div", summary, freshness(source)),
    source.view(classesCard, (view) => view.result?.classes ?? [], { quiet: true }),
  ];
}
