// What people leave with: the labels, and the model.

import { get, poolPath, post, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { field, form, select } from "../core/forms.js";
import { loaded, watch } from "../core/live.js";
import { metricOf } from "../core/metrics.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { download } from "../core/transfer.js";
import { action, badge, card, command, empty, loading, notice, toggle } from "../core/widgets.js";
import { ended } from "../jobs/parts.js";
import { poolFrame, withSample } from "../pools/frame.js";
import { trialCard } from "./trial.js";
import { downloadModel, quality, versionsPanel } from "./versions.js";

const TABLES = { csv: "CSV", jsonl: "JSON Lines", parquet: "Parquet" };

export function downloadLabels(name, query) {
  const file = query.format in TABLES ? `labels.${query.format}` : `${query.format}.zip`;
  return download(withQuery(`${poolPath(name)}/export`, query), `${name}-${file}`);
}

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
    predictions: task.isOneClass && toggle("Add the unlabelled items, with the model's predictions", false),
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

function measurement({ measured_by, metric, accuracy_interval: range }) {
  if (measured_by === "cross_validation") {
    return "By cross-validation. Picked items are harder than most, so only a holdout measures the pool.";
  }
  const { format } = metricOf(metric);
  return range && `On the random holdout. The 95% interval is ${format(range[0])} to ${format(range[1])}.`;
}

function modelCards(name, example, signal) {
  const path = `${poolPath(name)}/models`;
  const models = watch(signal, 5, () => get(path, { limit: 100 }));
  const [training, trial] = [h("div"), h("div")];

  // Outside the live view, so that a refusal outlasts a redrawing.
  async function run(body, waitingText) {
    fill(training, loading(waitingText));
    try {
      const { warnings, diagnostics } = await ended(await post(path, body), signal);
      fill(
        training,
        warnings.map((text) => notice("warn", text)),
        diagnostics.tuning && notice("plain", diagnostics.tuning),
      );
    } catch (error) {
      fill(training);
      throw error;
    }
    await models.refresh();
  }
  const train = action("Train on the labels so far", () => run({}, "Training…"));
  const tune = h(
    "div",
    { hidden: true },
    action("Try tuning the encoder", () => run({ tune: true }, "Tuning, which can take minutes…")),
  );

  function describe({ data }) {
    const live = data.find((one) => one.live) ?? data[0];
    if (!live) return empty("No model yet", "A few labels of each class are enough for a first one.");
    tune.hidden = live.embedder?.field !== "text" || !taskOf(live).isOneClass || Boolean(live.columns);
    const input = JSON.stringify([live.embedder?.field, live.columns, live.dimension]);
    if (trial.dataset.input !== input) fill(trial, trialCard(name, live, example)).dataset.input = input;
    const save = () => downloadModel(name, live.version);
    const folder = `${name}-model-${live.version}`;
    return h(
      "div.flow.tight",
      h(
        "p.verdict",
        quality(live),
        live.measured_by === "cross_validation" && h("small.muted", " on its own labels"),
        " ",
        live.stale && badge("the pool has changed since", "warn"),
      ),
      h(
        "p.muted",
        `Version ${live.version} answers. It learned from ${counted(live.labels, "label")}. `,
        measurement(live),
      ),
      h("div", action("Download the model", save, { class: "primary" })),
      h("p.muted", "The folder predicts with no service, by its predict.py or like this:"),
      command(
        `import shutil, nextpick\nshutil.unpack_archive("${folder}.zip", "${folder}")\nmodel = nextpick.load("${folder}")\nmodel.predict(inputs)`,
      ),
      versionsPanel(name, data, models.refresh),
    );
  }
  return [card("Model", may("write") && train, training, models.view(describe), may("write") && tune), trial];
}

export function resultsPage({ signal, name }) {
  function render({ pool, sample }) {
    const labels = labelsCard(pool);
    const model = taskOf(pool).hasModel
      ? modelCards(name, sample[0]?.data, signal)
      : card(
          "Model",
          null,
          h("p.muted", "None is stored for this kind of pool. Train your own on the labels."),
        );
    const labelsFirst = ["finish", "find"].includes(pool.goal?.kind) || !taskOf(pool).hasModel;
    return h("div.flow.narrow", labelsFirst ? [labels, model] : [model, labels]);
  }
  return [poolFrame(name, "Results"), loaded(() => withSample(name), render)];
}
