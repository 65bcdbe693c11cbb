// The report: the learning curve, the comparison with random labels, and when to stop.

import { colour } from "../charts/frame.js";
import { countAxis, lineChart } from "../charts/line.js";
import { h, listOf } from "../core/dom.js";
import { count, counted, percent } from "../core/format.js";
import { inWords } from "../core/label.js";
import { itemsLink, poolLink } from "../core/links.js";
import { interval, metricOf, score } from "../core/metrics.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { card, empty, facts, linkButton, notice } from "../core/widgets.js";
import { labelNext } from "../items/similar.js";
import { computed, freshness, watchComputed } from "./frame.js";
import { comparisonsCard, points, sharesCard, shortTableCard, sourcesCard } from "./sources.js";

const LABELS_TO_COMPARE = 50;
const ADVICE = {
  too_early: ["Too early to tell", "plain"],
  continue: ["Keep labelling", "busy"],
  stop: ["You can stop", "good"],
};
const REASONS = {
  few_labels: () => "There are too few labels to judge a model.",
  no_holdout: () => "Without a holdout, nothing measures the model on the pool.",
  small_holdout: () => "The holdout needs more labels before it stands for the whole pool.",
  baseline: () => "The model is not yet better than always giving the same label.",
  class_missed: ({ weakest_classes: [weakest] }) => `The model still misses most of “${weakest.name}”.`,
  improving: () => "More labels still make the model better.",
  accuracy: () => "The holdout shows that the model is as good as was asked.",
  plateau: () => "More labels have stopped making the model better.",
};
const VERDICTS = {
  better: ["Yes", "good"],
  worse: ["No, worse", "bad"],
  unclear: ["Not clear yet", "plain"],
};

const rounded = (label) => (typeof label === "number" ? Number(label.toPrecision(4)) : label);
const verdict = ([text, tone]) => h("p.verdict", { class: tone }, text);

/** Each of `curves` is a name and its points. Those after the first are dashed. */
function accuracyChart(curves, { title, format }) {
  const point = ({ labels, accuracy: { value, low, high } }) => {
    const text = `${format(value)} (${format(low)} to ${format(high)})`;
    return { x: labels, y: value, low, high, text };
  };
  return lineChart({
    label: `${title} by number of labels`,
    series: curves.map(([name, curve], index) => ({
      name,
      paint: colour(index),
      dashed: index > 0,
      points: curve.map(point),
    })),
    x: { ...countAxis("Labels trained on"), describe: (labels) => counted(labels, "label") },
    y: { format: (value) => format(value).replace(".0%", "%") },
    height: 280,
  });
}

function settingHint(name, text) {
  return [text, may("write") && [" ", h("a", { href: poolLink(name, "settings") }, "Open the settings")]];
}

function comparisons({ baseline, weakest_classes: weakest, metric }) {
  const named = weakest
    .filter((one) => one.recall)
    .map((one) => [h("bdi", one.name), ` ${percent(one.recall.value)}`]);
  return facts([
    baseline && [
      ["Always giving ", h("bdi", inWords(rounded(baseline.label)))],
      score(baseline.accuracy, metric),
    ],
    named.length > 0 && ["Weakest classes, by recall", named.map((one, index) => [index > 0 && ", ", one])],
  ]);
}

/** The overview's only accuracy and only learning curve. A goal is judged by the same evaluation. */
function modelCard(result, { name, holdout_share, goal }) {
  const { accuracy, cross_validated, curve, control, holdout, metric, model } = result;
  const { title, unit, format } = metricOf(metric);
  if (!accuracy && !cross_validated) {
    const why =
      holdout_share || goal?.kind === "model"
        ? "It is measured once items of the random holdout have labels."
        : settingHint(name, "It is measured on a holdout: random items that are never trained on.");
    return card("The model", null, empty(`${title} is not measured yet`, why));
  }
  const basis = accuracy
    ? counted(holdout.labelled, "holdout item")
    : "the labelled items, by cross-validation";
  const curves = [
    [model ? `Up to version ${model}` : "The model", curve],
    control?.curve.length > 0 && ["Random control", control.curve],
  ];
  return card(
    "The model",
    `${model ? `Version ${model}, measured` : "Measured"} on ${basis}, with 95% intervals`,
    h("p.verdict", interval(accuracy ?? cross_validated, format, ` ${unit}`)),
    comparisons(result),
    curve.length > 0 && accuracyChart(curves.filter(Boolean), metricOf(metric)),
  );
}

function topicCard({ items, examples }, name, signal) {
  const ids = examples.map(({ id }) => id);
  return card(
    "A new topic",
    `${counted(items, "uploaded item")} unlike all that the pool had`,
    listOf("ul.finds", examples, ({ id, text }) => [text && h("bdi", text), h("code.muted", id)]),
    may("write") &&
      h(
        "footer",
        linkButton("Add a class", poolLink(name, "settings")),
        labelNext("Label such items next", name, { ids }, signal),
      ),
  );
}

function stoppingCard(result) {
  const { advice, code, reason, stability, coverage, expected_gain } = result.stopping;
  return card(
    "When to stop",
    null,
    verdict(code === "no_items" ? ["No item is left", "plain"] : ADVICE[advice]),
    h("p.muted", REASONS[code]?.(result) ?? reason),
    facts([
      ["Stable predictions", percent(stability, 1)],
      ["Pool covered", percent(coverage, 1)],
      ["Gain from 100 more labels", expected_gain === null ? "–" : `${points(expected_gain)} points`],
    ]),
  );
}

function controlCard({ control, saving }, { name }) {
  const title = "Better than random?";
  if (!control) {
    return card(
      title,
      null,
      verdict(["Not measured", "plain"]),
      h("p.muted", settingHint(name, "That takes a control: random items to compare with.")),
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
    saving && h("p.muted", h("strong", "Over the whole run. "), saving.message),
  );
}

function classesCard({ classes, model }, pool) {
  if (!classes.some((one) => one.recall)) return null;
  const link = (text, filters) => h("a", { href: itemsLink(pool.name, filters) }, h("bdi", text));
  const confusion = ({ name, confused_with: other }) =>
    other === null ? "–" : link(other, { label: name, prediction: taskOf(pool).isOneClass ? other : null });
  const columns = [
    ["Class", (one) => link(one.name, { label: one.name }), "wraps"],
    ["Trained on", (one) => count(one.labels), "number extra"],
    ["Holdout", (one) => count(one.holdout), "number extra"],
    ["Recall", (one) => interval(one.recall, percent), "number"],
    ["Precision", (one) => interval(one.precision, percent), "number extra"],
    ["Most often taken for", confusion, "wraps"],
  ];
  const weakestFirst = classes.toSorted((a, b) => (a.recall?.value ?? 2) - (b.recall?.value ?? 2));
  const hint = `${counted(classes.length, "class")}, ${model ? `by version ${model}, ` : ""}lowest recall first`;
  return shortTableCard("Results by class", hint, columns, weakestFirst);
}

/** A goal says by itself when to stop, and those other than `model` need no accuracy. */
function measures(result, pool) {
  if (result.stopping.code === "no_model" || !(result.labels || result.holdout.labelled)) return null;
  if (pool.goal && pool.goal.kind !== "model" && !result.accuracy) return null;
  const beside = [
    (result.control || (!pool.goal && taskOf(pool).isOneClass && result.labels >= LABELS_TO_COMPARE)) &&
      controlCard(result, pool),
    !pool.goal && stoppingCard(result),
  ].filter(Boolean);
  return beside.length
    ? h("div.wide-narrow", modelCard(result, pool), h("div.flow", beside))
    : modelCard(result, pool);
}

/** Two parts of the page: the summary, and the results by class. */
export function report(signal, pool) {
  const source = watchComputed(signal, pool.name, "report");
  const render = (result) => {
    const parts = [
      result.new_topics.map((topic) => topicCard(topic, pool.name, signal)),
      measures(result, pool),
      result.curve.length > 0 && result.warnings.map((warning) => notice("warn", warning)),
      sourcesCard(result),
      comparisonsCard(result),
      sharesCard(result),
    ].flat();
    return parts.some(Boolean) && h("div.flow", parts);
  };
  const quietly = (draw) =>
    source.quietView(
      (result) => result && draw(result),
      (view) => view.result,
    );
  return [
    pool.goal ? quietly(render) : h("div", computed(source, "report", render), freshness(source)),
    quietly((result) => classesCard(result, pool)),
  ];
}
