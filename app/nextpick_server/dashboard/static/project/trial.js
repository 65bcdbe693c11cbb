// A box in which to try a pool's live model.

import { poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { figure, percent } from "../core/format.js";
import { field, form, linesIn } from "../core/forms.js";
import { taskOf } from "../core/tasks.js";
import { card, table } from "../core/widgets.js";
import { imageData } from "./images.js";

// Each kind of input is an element, and a function that gives pairs of a caption and an item.

function texts() {
  const box = h("textarea", { rows: 3, required: true, dir: "auto" });
  return [field("Text", box), () => [[box.value, { text: box.value }]]];
}

function images() {
  const files = h("input", { type: "file", accept: "image/*", multiple: true, required: true });
  const read = async (file) => [file.name, { image: (await imageData(file)).image }];
  return [field("Images", files), () => Promise.all([...files.files].map(read))];
}

function row(example) {
  const inputs = Object.entries(example).map(([name, value]) => [
    name,
    h("input", { value: String(value ?? ""), class: String(value).length > 24 && "wide" }),
  ]);
  function cell([name, { value }]) {
    const unchanged = value === String(example[name] ?? "");
    return [name, unchanged ? example[name] : value || null];
  }
  const fields = inputs.map(([name, input]) => field(name, input));
  return [h("div.fields", fields), () => [["This row", { data: Object.fromEntries(inputs.map(cell)) }]]];
}

function vectors(dimension) {
  const box = h("textarea", { rows: 3, required: true });
  function read(line, index) {
    const embedding = line
      .split(/[\s,;[\]]+/)
      .filter(Boolean)
      .map(Number);
    if (embedding.some(Number.isNaN))
      throw new Error(`Line ${index + 1} holds something other than numbers.`);
    return [`Line ${index + 1}`, { embedding }];
  }
  return [field("Embeddings", box, `${dimension} numbers on each line`), () => linesIn(box).map(read)];
}

function inputFor({ embedder, columns, dimension }, example) {
  if (embedder) return embedder.field === "image" ? images() : texts();
  if (!columns) return vectors(dimension);
  return row(Object.fromEntries(columns.map((name) => [name, example?.[name] ?? null])));
}

const labelText = (label) => (Array.isArray(label) ? label.join(", ") || "No class" : figure(label));

function spansText(spans, text) {
  const characters = [...text];
  const named = spans.map(({ start, end, label }) => `${characters.slice(start, end).join("")} (${label})`);
  return named.join(", ") || "No span";
}

/** `example` is an item's data, whose values a table's form starts with. */
export function trialCard(name, model, example) {
  const [[element, read], answers] = [inputFor(model, example), h("div", { "aria-live": "polite" })];
  async function predict() {
    fill(answers);
    const given = await read();
    const items = given.map(([, item], index) => ({ id: String(index + 1), ...item }));
    const { data } = await post(`${poolPath(name)}/predict`, { items }, { patient: true });
    const inWords = ({ id, label }) =>
      taskOf(model).hasParts ? spansText(label, given[id - 1][0]) : labelText(label);
    const columns = [
      ["Input", (one) => h("bdi", given[one.id - 1][0]), "wraps"],
      ["Label", (one) => h("strong", h("bdi", inWords(one))), "wraps"],
      taskOf(model).hasClasses && ["Confidence", (one) => percent(one.confidence), "number"],
    ];
    fill(answers, table("Predictions", columns, data));
  }
  return card(
    "Try the model",
    "Nothing is added to the pool",
    h("div.flow", form("Predict", predict, element), answers),
  );
}
