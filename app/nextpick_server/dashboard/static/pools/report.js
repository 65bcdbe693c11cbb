// The report: the learning curve, the comparison with random labels, and when to stop.

import { colour } from "../charts/frame.js";
import { lineChart } from "../charts/line.js";
import { roundTicks } from "../charts/scales.js";
import { h } from "../core/dom.js";
import { count, counted, percent } from "../core/format.js";
import { poolLink } from "../core/links.js";
import { may } from "../core/session.js";
import { card, empty, facts, notice, table } from "../core/widgets.js";
import { labelNext } from "../project/search.js";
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

export function interval(estimate, format, unit = "") {
  if (!estimate) return "–";
  return [
    format(estimate.value),
    unit,
    h("small.muted", ` (${format(estimate.low)} to ${format(estimate.high)})`),
  ];
}

/** Each of `curves` is a name and its points. Those after the first are dashed. */
export function accuracyChart(curves, height, metric = "Accuracy") {
  const point = ({ labels, accuracy: { value, low, high } }) => {
    const text = `${percent(value, 1)} (${percent(low)} to ${percent(high)})`;
    return { x: labels, y: value, low, high, text };
  };
  return lineChart({
    label: `${metric} by number of labels`,
    series: curves.map(([name, curve], index) => ({
      name,
      paint: colour(index),
      dashed: index > 0,
      points: curve.map(point),
    })),
    x: {
      title: "Labels trained on",
      format: count,
      describe: (labels) => counted(labels, "label"),
      ticks: (_, high, wanted) => roundTicks(0, high, wanted, 1),
    },
    y: { format: (share) => percent(share) },
    height,
  });
}

function settingHint(name, text) {
  return [text, may("write") && [" ", h("a", { href: poolLink(name, "settings") }, "Open the settings")]];
}

function curveCard(result, { name, holdout_share }) {
  const { accuracy, cross_validated, curve, control, holdout, metric, warnings } = result;
  const [title, unit] = metric === "span_f1" ? ["Span F1", "span F1"] : ["Accuracy", "accuracy"];
  if (!curve.length) {
    const why = !holdout.representative
      ? warnings
      : holdout_share
        ? ["It is measured once items of the random holdout have labels."]
        : [settingHint(name, "It is measured on a holdout: random items that are never trained on.")];
    const own = cross_validated && [interval(cross_validated, percent, ` ${unit}`), " by cross-validation"];
    return card("Learning curve", null, own && h("p", own), empty(`No ${unit} yet`, ...why));
  }
  const curves = [["The queue", curve], control?.curve.length > 0 && ["Random control", control.curve]];
  return card(
    "Learning curve",
    `The queue's own model on ${counted(holdout.labelled, "holdout item")}, with 95% intervals`,
    h(
      "p.verdict",
      interval(accuracy, (share) => percent(share, 1), ` ${unit}`),
    ),
    accuracyChart(curves.filter(Boolean), 330, title),
  );
}

function topicCard({ items, examples }, name, signal) {
  const ids = examples.map(({ id }) => id);
  return card(
    "A new topic",
    `${counted(items, "uploaded item")} unlike all that the pool had`,
    h(
      "ul.finds",
      examples.map(({ id, text }) => h("li", text && h("bdi", text), h("code.muted", id))),
    ),
    may("write") &&
      h(
        "footer",
        h("a.button", { href: poolLink(name, "settings") }, "Add a class"),
        labelNext("Label such items next", name, { ids }, signal),
      ),
  );
}

function sourcesCard(sources) {
  const columns = [
    ["Source", (one) => h("bdi", one.source), "wraps"],
    ["Suggestions", (one) => count(one.suggestions), "number"],
    ["Right on the holdout", (one) => interval(one.accuracy, percent), "number"],
    ["Agrees with labels", (one) => `${percent(one.agreement)} of ${count(one.labelled)}`, "number extra"],
  ];
  return (
    sources?.length > 0 &&
    card(
      "Suggestions",
      "Doubtful ones are labelled first, so agreement runs low",
      table("Suggestions", columns, sources),
    )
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

function controlCard({ control, saving, holdout }, { name }) {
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
          : settingHint(name, "That takes a control: random items to compare with."),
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
    saving && h("p.muted", h("strong", "Over the whole run. "), saving.message),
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
    `${counted(classes.length, "class", "classes")}, by the queue's own model, lowest recall first`,
    h("div.short", table("Results by class", columns, weakestFirst)),
  );
}

/** A goal has its own figures and its own end, so beside one only the comparison with random labels shows. */
function measures(result, pool) {
  if (pool.goal && !result.control) return null;
  if (result.metric === "span_f1") return curveCard(result, pool);
  return h(
    "div.wide-narrow",
    curveCard(result, pool),
    h("div.flow", controlCard(result, pool), !pool.goal && stoppingCard(result.stopping)),
  );
}

export const hasReport = ({ task, embedding }) =>
  task === "classification" || (task === "tokens" && embedding);

/** Two parts of the page: the summary, and the results by class. */
export function report(signal, pool) {
  const source = watchComputed(signal, pool.name, "report");
  const render = (result) => {
    const parts = [
      result.new_topics.map((topic) => topicCard(topic, pool.name, signal)),
      measures(result, pool),
      result.curve.length > 0 && result.warnings.map((warning) => notice("warn", warning)),
      sourcesCard(result.sources),
    ].flat();
    return parts.some(Boolean) && h("div.flow", parts);
  };
  return [
    pool.goal
      ? source.view(
          (result) => result && render(result),
          (view) => view.result,
          { quiet: true },
        )
      : h("div", computed(source, "report", render), freshness(source)),
    source.view(classesCard, (view) => view.result?.classes ?? [], { quiet: true }),
  ];
}
