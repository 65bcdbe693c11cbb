// Where a pool's goal stands, and what to do next.

import { colour } from "../charts/frame.js";
import { countAxis, lineChart } from "../charts/line.js";
import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, count, counted } from "../core/format.js";
import { inPercent } from "../core/forms.js";
import { poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { metricOf } from "../core/metrics.js";
import { may } from "../core/session.js";
import { taskOf, trainsModel } from "../core/tasks.js";
import { action, badge, card, facts, linkButton, meter, notice } from "../core/widgets.js";
import { downloadLabels } from "../project/results.js";
import { downloadModel } from "../project/versions.js";

const share = (value) => `${inPercent(value)}%`;
const TITLES = {
  model: ({ accuracy }, { metric }) =>
    accuracy
      ? `A model with ${metric === "r_squared" ? accuracy : share(accuracy)} ${metricOf(metric).unit}`
      : "A model, until more labels stop helping",
  finish: ({ max_error }) => `All items labelled, with at most ${share(max_error)} wrong`,
  find: (goal) => `Find ${share(goal.recall)} of “${goal.class}”`,
};
export const goalTitle = (goal, pool) => TITLES[goal.kind]?.(goal, taskOf(pool)) ?? goal.kind;

/** The states in which a goal asks for no more labels, each with its text and tone. */
export const ENDINGS = { reached: ["reached", "good"], stopped: ["stopped short", "warn"] };

const link = (text, name, tab, primary) => linkButton(text, poolLink(name, tab), primary);

function goalCard(title, state, ...body) {
  return h(
    "section.card.goal",
    { "aria-label": "Goal" },
    h("header", h("h2", title), state),
    h("div.flow.tight", body),
  );
}

function figures({ state, finish, find, labels_left: left, machine_labels }) {
  return facts([
    find && !(state in ENDINGS) && left != null && ["Labels until the stop", `About ${count(left)}`],
    machine_labels > 0 && ["Labelled by the machine", count(machine_labels)],
    finish && ["Wrong labels allowed", count(finish.allowed_errors)],
    finish?.audit?.labelled > 0 && [
      "Audit",
      `${count(finish.audit.wrong)} wrong of ${count(finish.audit.labelled)} checked`,
    ],
  ]);
}

function nextSteps(name, { state, goal, model }) {
  if (!(state in ENDINGS))
    return [may("annotate") && link("Label", name, "label", true), link("Results so far", name, "results")];
  const labels = () => downloadLabels(name, { format: "csv", machine_labels: goal.kind === "finish" });
  return [
    model?.model &&
      action("Download the model", () => downloadModel(name, model.model), { class: "primary" }),
    action("Download the labels", labels, { class: !model?.model && "primary" }),
    link(model ? "Try the model" : "All results", name, "results"),
    state === "stopped" && may("write") && link("Change the goal", name, "settings"),
  ];
}

function findsCard({ find }) {
  if (!(find?.curve.length > 1)) return null;
  const points = find.curve.map(({ read, found }) => ({ x: read, y: found, text: count(found) }));
  const chart = lineChart({
    label: "Finds by items read",
    series: [{ name: "Found", paint: colour(0), points }],
    x: countAxis("Items read"),
    y: { format: count, from: 0 },
    height: 220,
  });
  return card("Finds so far", "The curve flattens as they run out", chart);
}

/** Where a goal stands, in a few words. Null while nothing can be said of it. */
export function goalInBrief({ state, labels_left: left, find }) {
  const ended = state in ENDINGS;
  if (find) {
    const { value, low, high } = find.left ?? {};
    const rest = find.left && !ended ? `, about ${count(value)} left (${count(low)} to ${count(high)})` : "";
    return `${count(find.found)} found${rest}`;
  }
  return ended || left == null ? null : `About ${counted(left, "label")} left`;
}

function verdict(status, labelled) {
  const labels = counted(labelled, "label");
  if (status.state === "stopped") return `Stopped short of the goal, with ${labels}`;
  if (status.state !== "reached") return goalInBrief(status) ?? `${labels} so far`;
  return status.find ? `Done: ${goalInBrief(status)}, with ${labels}` : `Done, with ${labels}`;
}

/** A goal is judged with each ranking, so what it says can be older than the labels that the page counts. */
function explanation(status, { counts }) {
  const { model, stale, decided_at, message } = status;
  if (!stale || !decided_at) return h("p", message);
  if (model?.training_labels === 0 && counts.labelled > 0)
    return h("p", "The model is first measured at the next ranking, which starts as more labels come in.");
  return h("p", message, " ", h("span.muted", "As of the last ranking, ", ago(decided_at), "."));
}

function goalCards({ status, pool }) {
  const { name, counts, auto_select } = pool;
  const { goal, state, labels_left: left, error } = status;
  const [ended, [ending, tone] = ["under way", "busy"]] = [state in ENDINGS, ENDINGS[state]];
  const summary = goalCard(
    `Goal: ${goalTitle(goal, pool)}`,
    badge(ending, tone),
    h("p.verdict", { class: ended && tone }, verdict(status, counts.labelled)),
    !ended && left != null && meter(counts.labelled / (counts.labelled + left), "Progress to the goal"),
    explanation(status, pool),
    error && notice("bad", `The goal could not be judged. ${error}`),
    !auto_select && !ended && notice("warn", "The pool does not rank by itself. Turn that on in Settings."),
    figures(status),
    h("div.actions", nextSteps(name, status)),
  );
  const chart = findsCard(status);
  return chart ? h("div.pair", summary, chart) : summary;
}

function withoutGoal(pool) {
  const { name, counts } = pool;
  const step = (title, text, ...links) => goalCard(title, null, h("p.muted", text), h("div.actions", links));
  if (!may("write")) return null;
  if (!counts.items)
    return step("No items yet", "Add a file or images to begin.", link("Add items", name, "items", true));
  const results = (primary) => link(primary ? "Results" : "Results so far", name, "results", primary);
  if (!counts.remaining) return step("Every item is done", "Take the labels with you.", results(true));
  if (!trainsModel(pool)) {
    const text = "This pool takes no goal. Its queue goes on until you stop, or every item has a label.";
    return step("Label as many as you need", text, link("Label", name, "label", true), results(false));
  }
  return step(
    "No goal yet",
    "With a goal, the queue works towards a model, a finished data set or the rare items, and says when you are done.",
    link("Choose a goal", name, "setup", true),
    link("Label without one", name, "label"),
  );
}

const withoutClasses = ({ name }) =>
  notice(
    "busy",
    [h("strong", "No classes yet. "), "Name groups of like items to make some, or add them as you label."],
    link("Find the classes in groups", name, "groups", true),
  );

export function goalView(signal, name) {
  const path = poolPath(name);
  async function load() {
    const pool = await get(path);
    return { pool, status: pool.goal && pool.counts.items ? await get(`${path}/goal`) : null };
  }
  const shown = ({ pool: { name, task, counts, auto_select, classes, embedding }, status }) => ({
    lacksClasses: !classes.length && counts.items > 0 && taskOf({ task }).namesGroups && may("write"),
    pool: { name, task, counts: { ...counts, leased: null }, auto_select, embedding: Boolean(embedding) },
    status: status && { ...status, computing: null },
  });
  function render(latest) {
    const goal = latest.status ? goalCards(latest) : withoutGoal(latest.pool);
    return latest.lacksClasses ? h("div.flow", withoutClasses(latest.pool), goal) : goal;
  }
  return watch(signal, 2, load).quietView(render, shown);
}
