// Chooses a pool's goal, in plain words.

import { fill, h } from "../core/dom.js";
import { field, percentInput, select, shareIn } from "../core/forms.js";
import { metricOf } from "../core/metrics.js";
import { taskOf } from "../core/tasks.js";
import { toggle } from "../core/widgets.js";
import { consentToEndMachineLabels } from "./consent.js";

function model({ accuracy }, { pool }) {
  const input = percentInput(accuracy, { min: 1, max: 99.99 });
  const label = `${metricOf(taskOf(pool).metric).title} to reach, in %`;
  return {
    fields: field(label, input, "Leave it empty to go on while labels help"),
    value: () => ({ accuracy: shareIn(input) }),
  };
}

function finish({ max_error = 0.05, confidence = 0.95 }) {
  const error = percentInput(max_error, { min: 0.01, max: 99, required: true });
  const sure = percentInput(confidence, { min: 50, max: 99.99, required: true });
  return {
    fields: [
      field("Wrong labels, at most, in %", error, "The fewer, the more work for you"),
      field("How sure that must be, in %", sure),
    ],
    value: () => ({ max_error: shareIn(error), confidence: shareIn(sure) }),
  };
}

function find({ class: wanted, recall = 0.95, guaranteed = false }, { classNames, inWords }) {
  const list = select([], wanted, { required: true });
  function refresh() {
    const [names, current] = [classNames(), list.value || wanted];
    const options = names.map((name) => h("option", { value: name, selected: name === current }, name));
    fill(list, h("option", { value: "" }, "Choose a class"), options);
  }
  const share = percentInput(recall, { min: 1, max: 100, required: true });
  const proof = toggle("Prove it with a random sample, which takes more labels", guaranteed);
  const words = h("input.wide", { dir: "auto" });
  refresh();
  return {
    fields: [
      field("Class to find", list),
      field("Share of it to find, in %", share),
      inWords && field("What are you looking for?", words, "Optional. The search starts from these words"),
      proof,
    ],
    description: () => words.value.trim() && { [list.value]: words.value.trim() },
    value: () => ({ class: list.value, recall: shareIn(share), guaranteed: proof.control.checked }),
    refresh,
  };
}

const KINDS = [
  ["model", "A model", "It labels new items for you. You label until it is good enough.", model],
  [
    "finish",
    "All items labelled",
    "You label a part, and the model the rest, within an error that you set.",
    finish,
  ],
  ["find", "The rare items", "You are shown the likeliest ones first, until nearly all are found.", find],
  ["none", "No goal", "The queue goes on until you stop, or every item has a label."],
];

/** `classNames()` gives the classes as they stand, saved or not. `inWords` lets a search be described. */
export function goalEditor(pool, goal, classNames, { inWords = false } = {}) {
  const details = h("div.fields");
  let kind, own;
  function choose([name, , , make]) {
    kind = name;
    own = make?.(goal?.kind === name ? goal : {}, { pool, classNames, inWords });
    fill(details, own?.fields);
  }
  function option(entry) {
    const [name, title, text] = entry;
    const checked = name === (goal?.kind ?? "none");
    if (checked) choose(entry);
    const radio = h("input", { type: "radio", name: "goal", checked, onchange: () => choose(entry) });
    return h("label.option", radio, h("strong", title), h("span.muted", text));
  }
  const offered = KINDS.filter(([name]) => name === "none" || taskOf(pool).goals.includes(name));
  const options = h("div.options", { role: "radiogroup", "aria-label": "Goal" }, offered.map(option));
  const value = () => (own ? { kind, ...own.value() } : null);
  function isStricter(wanted, { kind: before, max_error, confidence }) {
    if (wanted?.kind !== "finish") return false;
    return before !== "finish" || wanted.max_error < max_error || wanted.confidence > confidence;
  }
  return {
    element: h("div.flow", options, details),
    value,
    consent: async () =>
      isStricter(value(), pool.goal ?? {}) &&
      consentToEndMachineLabels(pool.name, "A goal that is stricter than the one they met"),
    descriptions: (latest) => ({ ...latest.class_descriptions, ...own?.description?.() }),
    refresh: () => own?.refresh?.(),
  };
}
