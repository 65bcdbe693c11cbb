// The items that meet the filters, as a table or a grid of images, and what can be done with those chosen.

import { get, poolPath, withQuery } from "../core/api.js";
import { fill, h, say } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { itemsLink } from "../core/links.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { download } from "../core/transfer.js";
import { action, button, empty, failure, loading, table } from "../core/widgets.js";
import { canEdit } from "../editors/workbench.js";
import { correctItems, offerItems, offerText } from "./changes.js";
import { openItem } from "./detail.js";
import { conditionsIn, showsModel } from "./filters.js";
import { guessText, hasImage, inBrief, labelText, stateBadge } from "./summary.js";

const PAGE_SIZE = 48;
/** What one request may change, and what one address may name. */
const [MOST_CHOSEN, MOST_NAMED] = [10_000, 200];
const WAIT_SECONDS = 10;

export function itemList(signal, pool, filters) {
  const path = poolPath(pool.name);
  const conditions = conditionsIn(filters);
  const query = { ...conditions, predictions: showsModel(filters) || null };
  const isFiltered = Object.keys(conditions).length > 0;
  const [bar, body, more] = [h("div.list-actions"), h("div"), h("div.more-items")];
  const news = h("p.done", { role: "status" });
  /** Both by id. `chosen` may have items that are not on the page. */
  const [items, chosen] = [new Map(), new Map()];
  let [cursor, allChosen] = [null, false];

  async function nextPage() {
    for (;;) {
      signal.throwIfAborted();
      try {
        const wait = query.predictions && !cursor ? WAIT_SECONDS : null;
        return await get(`${path}/items`, { ...query, cursor, wait, limit: PAGE_SIZE });
      } catch (error) {
        if (error.code !== "computing") throw error;
      }
    }
  }

  async function loadMore() {
    const page = await nextPage();
    for (const item of page.data) items.set(item.id, item);
    cursor = page.next_cursor;
    say(news, page.predicting ? "The guesses are from before the latest labels." : "");
    draw();
  }

  function start() {
    fill(body, loading(query.predictions ? "The model is reading the items…" : undefined));
    loadMore().catch((error) => fill(body, failure(error, start)));
  }

  /** A changed item keeps its place, even if it no longer meets the filters. */
  function update({ id, label, machine_label, state, annotators, skips, blind }) {
    Object.assign(items.get(id), { label, machine_label, state, annotators, skips, blind });
  }

  /** `changed` is how many of the chosen items were changed, and `describe` puts that in a sentence. */
  async function showChange(changed, describe) {
    if (!changed) return;
    const shown = [...chosen.keys()].filter((id) => items.has(id));
    for (let at = 0; at < shown.length; at += PAGE_SIZE) {
      const page = await get(`${path}/items`, { id: shown.slice(at, at + PAGE_SIZE), with_data: false });
      page.data.forEach(update);
    }
    choose([...chosen.values()], false);
    say(news, describe(counted(changed, "item")));
    draw();
  }

  async function correct() {
    await showChange(await correctItems(signal, pool, [...chosen.values()]), (some) => `Labelled ${some}.`);
  }

  async function offer() {
    const offered = await offerItems(pool, [...chosen.values()]);
    await showChange(offered, (some) => `Put ${some} at the front of the queue.`);
  }

  function choose(some, on) {
    allChosen = false;
    for (const item of some) on ? chosen.set(item.id, item) : chosen.delete(item.id);
    drawChoice();
  }

  async function chooseAll() {
    const page = await get(`${path}/items`, { ...conditions, with_data: false, limit: MOST_CHOSEN });
    const matching = page.data.map((item) => items.get(item.id) ?? item);
    choose(matching, true);
    allChosen = !page.next_cursor;
    say(news, allChosen ? "" : `The first ${count(MOST_CHOSEN)} are selected, which is the most at a time.`);
    drawChoice();
  }

  function save() {
    const byId = chosen.size > 0 && !allChosen;
    if (byId && chosen.size > MOST_NAMED) {
      throw new Error(`Select at most ${MOST_NAMED} items, or none to download all that match.`);
    }
    // An empty search is a condition too, so that the unlabelled items come along.
    const which = byId ? { id: [...chosen.keys()] } : { q: "", ...conditions };
    const columns = { machine_labels: pool.counts.machine_labelled > 0, predictions: query.predictions };
    return download(withQuery(`${path}/export`, { ...which, ...columns }), `${pool.name}-items.csv`);
  }

  function extent() {
    if (!cursor) return counted(items.size, "item");
    return isFiltered
      ? `The first ${count(items.size)} that match`
      : `The first ${count(items.size)} of ${counted(pool.counts.items, "item")}`;
  }

  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select the items shown",
    onchange: () => choose([...(all.checked ? items : chosen).values()], all.checked),
  });
  const [tally, actions] = [h("span"), h("div.actions")];

  function drawChoice() {
    for (const box of body.querySelectorAll("[data-id]")) box.checked = chosen.has(box.dataset.id);
    all.checked = chosen.size > 0 && [...items.keys()].every((id) => chosen.has(id));
    all.indeterminate = chosen.size > 0 && !all.checked;
    say(tally, chosen.size ? `${count(chosen.size)} selected` : extent());
    const changes = may("write") && chosen.size > 0;
    fill(
      actions,
      all.checked && cursor && !allChosen && action("Select all that match", chooseAll),
      changes &&
        canEdit(pool) &&
        (chosen.size === 1 || !taskOf(pool).hasParts) &&
        action("Correct…", correct),
      changes && action(offerText([...chosen.values()]), offer),
      action("Download", save),
    );
  }

  const tick = (item) =>
    h("input", {
      type: "checkbox",
      "data-id": item.id,
      "aria-label": `Select ${item.id}`,
      onchange: ({ target }) => choose([item], target.checked),
    });

  function opener(item) {
    function onChange(changed) {
      update(changed);
      draw();
    }
    return button(inBrief(item), () => openItem(signal, pool, item, onChange), {
      class: "opens",
      title: item.id,
    });
  }

  const notes = ({ skips }) =>
    skips
      .filter(({ note }) => note)
      .map(({ annotator, note }) => h("small.note", h("bdi", annotator), ": ", h("bdi", note)));

  function asTable(all) {
    const columns = [
      [h("span.unseen", "Selected"), tick, "tick"],
      ["Item", (item) => [opener(item), notes(item)], "wraps content"],
      ["Label", (item) => [labelText(item), h("div.on-phone", stateBadge(item))], "wraps"],
      query.predictions && ["The model", guessText, "wraps"],
      ["State", stateBadge, "extra"],
      ["By", (item) => h("bdi", item.annotators.join(", ")), "wraps extra"],
    ];
    return table("Items", columns, all);
  }

  const asTile = (item) =>
    h(
      "li",
      tick(item),
      opener(item),
      h("div", labelText(item), item.state !== "labelled" && h("div", stateBadge(item))),
      query.predictions && h("small", guessText(item)),
      notes(item),
    );

  function nothing() {
    if (!isFiltered) return empty("No items yet");
    return empty(
      "No item matches",
      h("a", { href: itemsLink(pool.name) }, "Clear the search and the filters"),
    );
  }

  function draw() {
    const shown = [...items.values()];
    const isGrid = shown.filter(hasImage).length > shown.length / 2;
    fill(body, !shown.length ? nothing() : isGrid ? h("ul.gallery", shown.map(asTile)) : asTable(shown));
    if (shown.length && !bar.childElementCount) fill(bar, h("label.toggle", all, tally), actions);
    fill(more, cursor && action("Show more", loadMore));
    drawChoice();
  }

  start();
  return h("section.card.item-list", { "aria-label": "The items" }, bar, news, body, more);
}
