// What people leave with: the labels, and the model.

import { get, poolPath, post, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { ago, count, counted, figure, percent } from "../core/format.js";
import { field, form, loaded, select } from "../core/forms.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { download } from "../core/transfer.js";
import { action, badge, card, command, empty, loading, notice, table, toggle } from "../core/widgets.js";
import { ended } from "../jobs/parts.js";
import { poolFrame } from "../pools/frame.js";
import { trialCard } from "./trial.js";

const TABLES = { csv: "CSV", jsonl: "JSON Lines", parquet: "Parquet" };
const FOR_TRAINERS = {
  classification: { huggingface: "Hugging Face data set", folders: "A folder for each class" },
  multilabel: { huggingface: "Hugging Face data set" },
  regression: { huggingface: "Hugging Face data set" },
  tokens: { huggingface: "Hugging Face data set", conll: "CoNLL" },
  detection: { huggingface: "Hugging Face data set", coco: "COCO", yolo: "YOLO", voc: "Pascal VOC" },
};
const WITH_MODELS = ["classification", "multilabel", "regression", "tokens"];

export function downloadLabels(name, query) {
  const file = query.format in TABLES ? `labels.${query.format}` : `${query.format}.zip`;
  return download(withQuery(`${poolPath(name)}/export`, query), `${name}-${file}`);
}

export const downloadModel = (name, model) =>
  download(withQuery(`${poolPath(name)}/models/export`, { model }), `${name}-model-${model}.zip`);

function labelsCard({ name, task, goal, counts, holdout_share }, machineLabels) {
  const format = select(Object.entries({ ...TABLES, ...FOR_TRAINERS[task] }));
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
      task === "classification" && toggle("Add the unlabelled items, each with a prediction", false),
    holdout:
      // An earlier goal or setting may have left one.
      (holdout_share > 0 || task === "classification") &&
      toggle("Include the holdout, if any: test items that no model should train on", true),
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

function score({ task, accuracy, root_mean_squared_error: error }) {
  if (error != null) return `${figure(error)} root mean squared error`;
  if (accuracy == null) return "Too few labels to measure";
  return `${percent(accuracy, 1)} ${{ multilabel: "F1", tokens: "span F1" }[task] ?? "accuracy"}`;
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
    ["Measured", score, "wraps"],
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
        score(newest),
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
      h("p.muted", "It is an ONNX file and a model card. Unpacked, they predict with no service:"),
      command(`import nextpick\nmodel = nextpick.load("${folder}")\nmodel.predict(inputs)`),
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
    return { pool, example: data[0]?.data, status: pool.goal && (await get(`${poolPath(name)}/goal`)) };
  }
  function render({ pool, example, status }) {
    const labels = labelsCard(pool, status?.machine_labels);
    const model = WITH_MODELS.includes(pool.task)
      ? modelCards(name, example, signal)
      : card(
          "Model",
          null,
          h("p.muted", "None is stored for this kind of pool. Train your own on the labels."),
        );
    const labelsFirst = ["finish", "find"].includes(pool.goal?.kind) || !WITH_MODELS.includes(pool.task);
    return h("div.flow.narrow", labelsFirst ? [labels, model] : [model, labels]);
  }
  return [poolFrame(name, "Results"), loaded(load, render)];
}
