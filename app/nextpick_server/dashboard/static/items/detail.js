// One item with its votes, suggestions and history.

import { get, poolPath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { ago, asText, percent } from "../core/format.js";
import { itemView } from "../core/item.js";
import { inWords } from "../core/label.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { action, facts, failure, loading, notice, sheet, table } from "../core/widgets.js";
import { canEdit } from "../editors/workbench.js";
import { partsEvidence } from "../review/parts.js";
import { correctItems, offerItems, offerText } from "./changes.js";
import { showSimilar } from "./similar.js";
import { guessText, labelOf, stateBadge } from "./summary.js";

const SOURCES = {
  snapshot: "An upload",
  class_change: "A change of classes",
  review: "A lead",
  withdrawal: "A lead",
  restoration: "A lead",
};
const SAMPLES = { holdout: "The holdout: no model learns from it", control: "The random control" };

const named = (text) => h("bdi", text);

/** `pair` gives the name and the value of each entry. */
const section = (title, entries, pair) =>
  entries.length > 0 && h("section", { "aria-label": title }, h("h3", title), facts(entries.map(pair)));

function history(events) {
  const columns = [
    ["When", (one) => ago(one.created_at)],
    ["Who", (one) => named(one.annotator ?? SOURCES[one.source] ?? one.key_name ?? "Unnamed"), "wraps"],
    [
      "Label",
      (one) => (one.label === null ? "Withdrawn" : h(one.current ? "bdi" : "s", inWords(one.label))),
      "wraps",
    ],
  ];
  return events.length > 0 && h("section", h("h3", "History"), table("History", columns, events));
}

function content(pool, item, listed) {
  const label = labelOf(item);
  const votes = item.votes.length || label === null ? item.votes : [{ annotator: "The machine", label }];
  const drawn = taskOf(pool).hasParts && votes.length > 0;
  return [
    drawn ? partsEvidence(pool, { data: item.data, votes }) : itemView(item.data),
    item.blind && notice("busy", "This item belongs to a random sample, so no guess or suggestion is shown."),
    facts([
      ["State", stateBadge(item)],
      label !== null && ["Label", named(inWords(label))],
      listed.prediction && !item.blind && ["The model's guess", guessText(listed)],
      item.origin?.arm in SAMPLES && ["Part of", SAMPLES[item.origin.arm]],
    ]),
    section("Votes", item.votes, (one) => [
      [named(one.annotator ?? "Unnamed"), one.decision && " (decision)"],
      named(inWords(one.label)),
    ]),
    section("Suggestions", item.suggestions, (one) => [
      named(one.source),
      [named(inWords(one.label)), one.confidence !== null && ` (${percent(one.confidence)})`],
    ]),
    section("Skips", item.skips, (one) => [named(one.annotator), named(one.note ?? "No note")]),
    section("Metadata", Object.entries(item.metadata ?? {}), (pair) => pair.map(asText).map(named)),
    history(item.history),
  ];
}

/** `listed` is the item as its list has it. `onChange` gets it again after each change. */
export function openItem(signal, pool, listed, onChange) {
  const [body, footer] = [h("div.flow", loading()), h("div.actions")];
  sheet(listed.id, body, footer);

  async function load() {
    try {
      const item = await get(`${poolPath(pool.name)}/items/detail`, { item: listed.id });
      fill(body, content(pool, item, listed));
      fill(footer, may("write") && actions(item));
      return item;
    } catch (error) {
      fill(body, failure(error, load));
    }
  }

  function actions(item) {
    const changing = (work) => async () => (await work()) && onChange((await load()) ?? item);
    const correct = changing(() => correctItems(signal, pool, [item]));
    const offer = changing(() => offerItems(pool, [item]));
    const verb = labelOf(item) === null ? "Give a label…" : "Correct…";
    return [
      canEdit(pool) && action(verb, correct, { class: "primary" }),
      item.in_pool && action(offerText([item]), offer),
      pool.embedding_space &&
        action("Find similar", () => showSimilar(pool.name, { ids: [item.id] }, signal)),
    ];
  }

  load();
}
