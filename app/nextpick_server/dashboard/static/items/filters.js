// The search and the filters of the Items page. They live in the address, so any page can link to a selection.

import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { choice, disclosure, field, form, plainOptions, select } from "../core/forms.js";
import { itemsLink } from "../core/links.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { button, toggle } from "../core/widgets.js";
import { showSimilar } from "./similar.js";
import { STATES } from "./summary.js";

const CONDITIONS = [
  "q",
  "label",
  "annotator",
  "state",
  "group",
  "prediction",
  "filter",
  "job",
  "region",
  "id",
];
const BOUNDS = ["min_confidence", "max_confidence"];
const CONFIDENCES = [",0.5", ",0.8", "0.8,", "0.95,"];
const COMPARISONS = { is: "is", not_in: "is not", gte: "is at least", lte: "is at most" };

/** Those of the address's `filters` that the service takes. */
export const conditionsIn = (filters) =>
  Object.fromEntries(
    [...CONDITIONS, ...BOUNDS].filter((name) => filters[name]).map((name) => [name, filters[name]]),
  );

export const showsModel = (filters) => ["predictions", "prediction", ...BOUNDS].some((name) => filters[name]);

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function confidenceText(bounds) {
  const [least, most] = bounds.split(",").map((bound) => bound && percent(Number(bound)));
  return least && most ? `${least} to ${most}` : least ? `${least} or more` : `${most} or less`;
}

function searchForm({ pool, sample }, filters, go, signal) {
  const hasWords =
    filters.q || sample.some(({ data }) => Object.keys(data ?? {}).some((name) => !name.startsWith("image")));
  const byMeaning = may("write") && pool.embedding && sample.some(({ data }) => data?.text != null);
  const words = h("input", {
    type: "search",
    dir: "auto",
    maxlength: 512,
    "aria-label": "Search for",
    placeholder: "Search the items",
    value: filters.id ?? filters.q,
  });
  const modes = [hasWords && ["q", "By words"], byMeaning && ["meaning", "By meaning"], ["id", "By id"]];
  const mode = select(modes.filter(Boolean), filters.id ? "id" : "q", { "aria-label": "Search by" });
  function search() {
    const text = words.value.trim();
    if (text && mode.value === "meaning") return showSimilar(pool.name, { texts: [text] }, signal);
    go({ q: null, id: null, [mode.value]: text });
  }
  const element = form("Search", search, words, mode);
  element.className = "search";
  return element;
}

function metadataForm(filters, go, names) {
  const [name, comparison] = [select(plainOptions(names)), select(Object.entries(COMPARISONS))];
  const value = h("input", { required: true, dir: "auto" });
  function apply() {
    // A file may hold 2020 as a number or as a text.
    const isScalar = ["number", "boolean"].includes(typeof parsed(value.value));
    const forms = isScalar ? [parsed(value.value), value.value] : [value.value];
    const conditions = { ...parsed(filters.filter) };
    const bounds = conditions[name.value]?.constructor === Object ? conditions[name.value] : {};
    const bound = comparison.value === "not_in" ? forms : forms[0];
    const condition = comparison.value === "is" ? forms : { ...bounds, [comparison.value]: bound };
    go({ filter: JSON.stringify({ ...conditions, [name.value]: condition }) });
  }
  const fields = [field("Field", name), field("Comparison", comparison), field("Value", value)];
  return form("Add the filter", apply, h("div.fields", fields));
}

function metadataText(json) {
  const values = (given) => [...new Set([given].flat().map(String))].join(" or ");
  const parts = Object.entries(parsed(json) ?? {}).flatMap(([name, condition]) =>
    Object.entries(condition?.constructor === Object ? condition : { is: condition }).map(
      ([comparison, given]) => `${name} ${COMPARISONS[comparison] ?? comparison} ${values(given)}`,
    ),
  );
  return parts.join(", ") || "Metadata";
}

/** For the conditions that have no control of their own. */
function chips(filters, go) {
  const texts = {
    job: filters.like ? `Unlabelled items like “${filters.like}”, nearest first` : "A job's results",
    group: `Group ${filters.group}`,
    region: "A region of the map",
    prediction: `The model says ${filters.prediction}`,
    filter: metadataText(filters.filter),
  };
  const chip = ([name, text]) =>
    button([h("bdi", text), "×"], () => go({ [name]: null }), { "aria-label": `Remove the filter: ${text}` });
  const shown = Object.entries(texts).filter(([name]) => filters[name]);
  return shown.length > 0 && h("div.ticked", shown.map(chip));
}

/** `sample` is some of the pool's items. */
export function filterCard({ pool, sample }, filters, signal) {
  const task = taskOf(pool);
  function go(changes) {
    location.hash = itemsLink(pool.name, { ...filters, ...changes });
  }
  function among(label, name, options) {
    const all = new Map([["", "Any"], ...options]);
    if (!all.has(filters[name] ?? "")) all.set(filters[name], filters[name]);
    return all.size > 1 && choice(label, [...all], filters[name] ?? "", (value) => go({ [name]: value }));
  }
  function confidence() {
    const now = BOUNDS.map((name) => filters[name] ?? "").join();
    const options = [...new Set([",", ...CONFIDENCES, now])].map((one) => [
      one,
      one === "," ? "Any" : confidenceText(one),
    ]);
    return choice("Confidence", options, now, (bounds) =>
      go(Object.fromEntries(bounds.split(",").map((bound, at) => [BOUNDS[at], bound]))),
    );
  }
  // Counting a large pool's annotators takes a while, and the items need not wait for that.
  const people = h("div", { hidden: true });
  get(`${poolPath(pool.name)}/annotators`, { wait: 0 }).then(
    ({ data }) =>
      people.replaceWith(among("Annotator", "annotator", plainOptions(data.map(({ name }) => name))) || ""),
    (error) => people.replaceWith(h("span.refusal", error.message)),
  );
  const states = Object.entries(STATES).map(([state, [text]]) => [state, text]);
  const predicts = task.isOneClass && pool.embedding_space && pool.counts.labelled > 0;
  const fields = [...new Set(sample.flatMap(({ metadata }) => Object.keys(metadata ?? {})))];
  const noModel = { predictions: null, prediction: null, min_confidence: null, max_confidence: null };
  const showModel = (on) => go(on ? { predictions: true } : noModel);
  return h(
    "section.card.flow.tight",
    { "aria-label": "Search and filters" },
    searchForm({ pool, sample }, filters, go, signal),
    h(
      "div.filters",
      among("State", "state", states),
      task.hasClasses && among("Class", "label", plainOptions(pool.classes)),
      people,
      predicts && confidence(),
      predicts && toggle("Show the model's guess", showsModel(filters), showModel),
    ),
    fields.length > 0 && disclosure("Filter by metadata", metadataForm(filters, go, fields)),
    chips(filters, go),
  );
}
