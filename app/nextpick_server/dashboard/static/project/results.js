// What people leave with: the labels, and the model.

import { get, poolPath, post, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { ago, count, counted, figure, percent } from "../core/format.js";
import { field, form, loaded, select } from "../core/forms.js";
import { watch } from "../core/live.js";
import { score } from "../core/metrics.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { download } from "../core/transfer.js";
import { action, badge, card, command, empty, loading, notice, table, toggle } from "../core/widgets.js";
import { ended } from "../jobs/parts.js";
import { poolFrame } from "../pools/frame.js";
import { trialCard } from "./trial.js";

const TABLES = { csv: "CSV", jsonl: "JSON Lines", parquet: "Parquet" };

export function downloadLabels(name, query) {
  const file = query.format in TABLES ? `labels.${query.format}` : `${query.format}.zip`;
  return download(withQuery(`${poolPath(name)}/export`, query), `${name}-${file}`);
}

export const downloadModel = (name, model) =>
  download(withQuery(`${poolPath(name)}/models/export`, { model }), `${name}-model-${model}.zip`);

function labelsCard(pool) {
  const [{ name, goal, counts }, task] = [pool, taskOf(pool)];
  const machineLabels = counts.machine_labelled;
  const format = select(Object.entries({ ...TABLES, ...task.formats }));
  const options = {
    machine_labels:
      (machineLabels > 0 || goal?.kind === "finish") &&
      toggle(
        machineLabels
          ? `Add the machine's ${counted(machineLabels, "label")}`
          : "Add the machine's labels, once the goal is reached",
        true,
      ),
    predictions:
      task.exportsPredictions && toggle("Add the unlabelled items, with the model's predictions", false),
    holdout: task.hasModel && toggle("Include the holdout, if any. Its rows are marked as test items", true),
  };
  format.addEventListener("change", () => {
    if (!options.predictions) return;
    options.predictions.hidden = !(format.value in TABLES);
    options.predictions.control.checked &&= format.value in TABLES;
  });
  async function save() {
    const ticked = Object.entries(options)
      .filter(([, box]) => box)
      .map(([option, box]) => [option, box.control.checked]);
    const headers = await downloadLabels(name, { format: format.value, ...Object.fromEntries(ticked) });
    if (headers.get("x-predictions-stale") === "true")
      return "The pool has changed since the predictions were made.";
  }
  const fields = h("div.fields", field("Format", format), Object.values(options));
  return card(
    "Labels",
    `${counted(counts.labelled, "item has", "items have")} one${machineLabels ? " from people" : ""}`,
    form("Download the labels", save, fields),
  );
}

function quality({ metric, accuracy, root_mean_squared_error: error }) {
  if (accuracy != null) return score(accuracy, metric);
  return error == null ? "Too few labels to measure" : `${figure(error)} root mean squared error`;
}

function measurement({ measured_by, accuracy_interval: range }) {
  if (measured_by === "cross_validation") {
    return "By cross-validation. Picked items are harder than most, so only a holdout measures the pool.";
  }
  return (
    range && `On the random holdout. The 95% interval is ${percent(range[0], 1)} to ${percent(range[1], 1)}.`
  );
}

function versions(name, models) {
  const columns = [
    ["Version", (one) => count(one.version)],
    ["Labels", (one) => count(one.labels), "number"],
    ["Measured", quality, "wraps"],
    ["Trained", (one) => ago(one.created_at), "number extra"],
    [
      "File",
      (one) => action("Download", () => downloadModel(name, one.version), { "data-key": one.version }),
      "number",
    ],
  ];
  return models.length > 0 && [h("h3", "Earlier versions"), table("Earlier versions", columns, models)];
}

function modelCards(name, example, signal) {
  const path = `${poolPath(name)}/models`;
  const models = watch(signal, 5, () => get(path, { limit: 10 }));
  const [training, trial] = [h("div"), h("div")];

  // Outside the live view, so that a refusal outlasts a redrawing.
  const train = action("Train on the labels so far", async () => {
    fill(training, loading("Training…"));
    try {
      const { warnings } = await ended(await post(path, {}), signal);
      fill(
        training,
        warnings.map((text) => notice("warn", text)),
      );
    } catch (error) {
      fill(training);
      throw error;
    }
    await models.refresh();
  });

  function describe({ data: [newest, ...earlier] }) {
    if (!newest) return empty("No model yet", "A few labels of each class are enough for a first one.");
    const input = JSON.stringify([newest.embedder?.field, newest.columns, newest.dimension]);
    if (trial.dataset.input !== input) fill(trial, trialCard(name, newest, example)).dataset.input = input;
    const folder = `${name}-model-${newest.version}`;
    return h(
      "div.flow.tight",
      h(
        "p.verdict",
        quality(newest),
        newest.measured_by === "cross_validation" && h("small.muted", " on its own labels"),
        " ",
        newest.stale && badge("the pool has changed since", "warn"),
      ),
      h(
        "p.muted",
        `Version ${newest.version}, from ${counted(newest.labels, "label")}. `,
        measurement(newest),
      ),
      h(
        "div",
        action("Download the model", () => downloadModel(name, newest.version), { class: "primary" }),
      ),
      h("p.muted", "It is an ONNX file and a model card. They predict with no service:"),
      command(
        `import shutil, nextpick\nshutil.unpack_archive("${folder}.zip", "${folder}")\nmodel = nextpick.load("${folder}")\nmodel.predict(inputs)`,
      ),
      versions(name, earlier),
    );
  }
  return [card("Model", may("write") && train, training, models.view(describe)), trial];
}

export function resultsPage({ signal, name }) {
  async function load() {
    const [pool, { data }] = await Promise.all([
      get(poolPath(name)),
      get(`${poolPath(name)}/items`, { limit: 1 }),
    ]);
    return { pool, example: data[0]?.data };
  }
  function render({ pool, example }) {
    const labels = labelsCard(pool);
    const model = taskOf(pool).hasModel
      ? modelCards(name, example, signal)
      : card(
          "Model",
          null,
          h("p.muted", "None is stored for this kind of pool. Train your own on the labels."),
        );
    const labelsFirst = ["finish", "find"].includes(pool.goal?.kind) || !taskOf(pool).hasModel;
    return h("div.flow.narrow", labelsFirst ? [labels, model] : [model, labels]);
  }
  return [poolFrame(name, "Results"), loaded(load, render)];
}
