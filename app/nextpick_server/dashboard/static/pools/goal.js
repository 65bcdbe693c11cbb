// Where a pool's goal stands, and what to do next.

import { colour } from "../charts/frame.js";
import { lineChart } from "../charts/line.js";
import { roundTicks } from "../charts/scales.js";
import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { inPercent } from "../core/forms.js";
import { poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { action, badge, card, facts, meter, notice } from "../core/widgets.js";
import { downloadLabels, downloadModel } from "../project/results.js";
import { accuracyChart, interval } from "./report.js";

const share = (value) => `${inPercent(value)}%`;
const TITLES = {
  model: ({ accuracy }) =>
    accuracy ? `A model with ${share(accuracy)} accuracy` : "A model, until more labels stop helping",
  finish: ({ max_error }) => `All items labelled, with at most ${share(max_error)} wrong`,
  find: (goal) => `Find ${share(goal.recall)} of “${goal.class}”`,
};
export const goalTitle = (goal) => TITLES[goal.kind]?.(goal) ?? goal.kind;

const link = (text, name, tab, primary) =>
  h("a.button", { href: poolLink(name, tab), class: primary && "primary" }, text);

function lead(title, state, ...body) {
  return h(
    "section.card.goal",
    { "aria-label": "Goal" },
    h("header", h("h2", title), state),
    h("div.flow.tight", body),
  );
}

function figures({ finish, find, machine_labels }) {
  const rows = [
    machine_labels > 0 && ["Labelled by the machine", count(machine_labels)],
    finish && ["Wrong labels allowed", count(finish.allowed_errors)],
    finish?.audit && [
      "Audit",
      `${count(finish.audit.wrong)} wrong of ${count(finish.audit.labelled)} checked`,
    ],
    find?.left && ["Still unfound", interval(find.left, count)],
  ];
  return rows.some(Boolean) && facts(rows);
}

function nextSteps(name, { state, goal, model }) {
  if (state !== "reached")
    return [may("annotate") && link("Label", name, "label", true), link("Results so far", name, "results")];
  const labels = () => downloadLabels(name, { format: "csv", machine_labels: goal.kind === "finish" });
  return [
    model?.model &&
      action("Download the model", () => downloadModel(name, model.model), { class: "primary" }),
    action("Download the labels", labels, { class: !model?.model && "primary" }),
    link(model ? "Try the model" : "All results", name, "results"),
  ];
}

function chartCard({ model, find }) {
  if (model?.curve.length > 1) {
    return card(
      "The model's accuracy",
      "With 95% intervals",
      accuracyChart([["The model", model.curve]], 220),
    );
  }
  if (!(find?.curve.length > 1)) return null;
  const points = find.curve.map(({ read, found }) => ({ x: read, y: found, text: count(found) }));
  const chart = lineChart({
    label: "Finds by items read",
    series: [{ name: "Found", paint: colour(0), points }],
    x: { title: "Items read", format: count, ticks: (_, high, wanted) => roundTicks(0, high, wanted, 1) },
    y: { format: count, from: 0 },
    height: 220,
  });
  return card("Finds so far", "The curve flattens as they run out", chart);
}

function standing({ status, pool: { name, counts, auto_select } }) {
  const { goal, state, message, labels_left: left, error } = status;
  const reached = state === "reached";
  const summary = lead(
    `Goal: ${goalTitle(goal)}`,
    reached ? badge("reached", "good") : badge("under way", "busy"),
    h(
      "p.verdict",
      { class: reached && "good" },
      reached
        ? `Done, with ${counted(counts.labelled, "label")}`
        : left == null
          ? `${counted(counts.labelled, "label")} so far`
          : `About ${counted(left, "label")} left`,
    ),
    !reached && left != null && meter(counts.labelled / (counts.labelled + left), "Progress to the goal"),
    h("p", message),
    error && notice("bad", `The goal could not be judged. ${error}`),
    !auto_select && !reached && notice("warn", "The pool does not rank by itself. Turn that on in Settings."),
    figures(status),
    h("div.actions", nextSteps(name, status)),
  );
  const chart = chartCard(status);
  return chart ? h("div.pair", summary, chart) : summary;
}

function withoutGoal({ name, task, counts, classes }) {
  const step = (title, text, ...links) => lead(title, null, h("p.muted", text), h("div.actions", links));
  if (!may("write")) return null;
  if (!counts.items)
    return step("No items yet", "Add a file or images to begin.", link("Add items", name, "items", true));
  if (task !== "classification" && (classes.length || task === "regression")) return null;
  if (task !== "classification")
    return step(
      "No classes yet",
      "Annotators choose among them.",
      link("Name the classes", name, "setup", true),
    );
  return step(
    "No goal yet",
    "With a goal, the queue works towards a model, a finished data set or the rare items, and says when you are done.",
    link("Choose a goal", name, "setup", true),
    link("Label without one", name, "label"),
  );
}

export function goalView(signal, name) {
  const path = poolPath(name);
  async function load() {
    const pool = await get(path);
    return { pool, status: pool.goal && pool.counts.items ? await get(`${path}/goal`) : null };
  }
  const shown = ({ pool: { name, task, counts, classes, auto_select }, status }) => ({
    pool: { name, task, counts: { items: counts.items, labelled: counts.labelled }, classes, auto_select },
    status: status && { ...status, computing: null, stale: null, decided_at: null },
  });
  const render = (latest) => (latest.status ? standing(latest) : withoutGoal(latest.pool));
  return watch(signal, 2, load).view(render, shown, { quiet: true });
}
