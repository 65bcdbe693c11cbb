// Finds unlabelled items by what they mean, and puts them at the front of the queue.

import { get, getAll, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { field, form, loaded, select } from "../core/forms.js";
import { itemView } from "../core/item.js";
import { poolLink } from "../core/links.js";
import { action, card, empty, loading } from "../core/widgets.js";
import { ended } from "../jobs/parts.js";
import { poolFrame } from "../pools/frame.js";

const LIMIT = 20;

const similar = async (name, examples, signal) =>
  ended(await post(`${poolPath(name)}/similar`, { limit: LIMIT, ...examples }), signal);

/** A button that puts the items like `examples` first, and opens the labelling page. */
export function labelNext(text, name, examples, signal) {
  async function offer() {
    await similar(name, { ...examples, offer: true }, signal);
    location.hash = poolLink(name, "label");
  }
  return action(text, offer, { class: "primary" });
}

async function find(name, examples, signal) {
  const job = await similar(name, examples, signal);
  const ids = (await get(`jobs/${job.id}/results`)).data.map(({ id }) => id);
  if (!ids.length) return [];
  const items = await getAll(`${poolPath(name)}/items`, { id: ids });
  return items.sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
}

function searchForm([pool, first], signal) {
  const byWords = Boolean(pool.embedding) && first.data[0]?.data?.text != null;
  const kinds = [...(byWords ? [["texts", "Words"]] : []), ["ids", "An item's id"]];
  const [kind, query, results] = [
    select(kinds),
    h("input", { type: "search", required: true, dir: "auto" }),
    h("div"),
  ];
  let latest;

  function listing(items, examples) {
    if (!items.length) return h("div.card", empty("Nothing found", "No unlabelled item is left."));
    const entry = ({ id, data }) =>
      h(
        "li",
        h("div", itemView(data, { brief: true }), h("code.muted", id)),
        action("Similar", () => search({ ids: [id] })),
      );
    return card(
      `The ${counted(items.length, "nearest item")}`,
      labelNext("Label these next", pool.name, examples, signal),
      h("ol.finds", items.map(entry)),
    );
  }

  async function search(examples) {
    const [before, own] = [[...results.children], (latest = examples)];
    if (!before.length) fill(results, loading("Searching…"));
    try {
      const items = await find(pool.name, examples, signal);
      if (latest === own) fill(results, listing(items, examples));
    } catch (error) {
      if (latest === own) fill(results, before);
      throw error;
    }
  }

  const hint = byWords
    ? "By meaning: the words need not appear in them"
    : "Those most like one that you name";
  const fields = h("div.search-fields", field("Search by", kind), field("Search for", query));
  const body = form("Search", () => search({ [kind.value]: [query.value] }), fields);
  return h("div.flow.narrow", card("Find unlabelled items", hint, body), results);
}

export function searchPage({ signal, name }) {
  const load = () => Promise.all([get(poolPath(name)), get(`${poolPath(name)}/items`, { limit: 1 })]);
  return [poolFrame(name, "Search"), loaded(load, (found) => searchForm(found, signal))];
}
