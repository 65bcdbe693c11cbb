// Labels that deserve a second look.

import { get, poolPath, post } from "../core/api.js";
import { followPool, withRenames } from "../core/classes.js";
import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { itemsLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { askFirst } from "../core/question.js";
import { guardRepeats } from "../core/repeats.js";
import { may, usualName } from "../core/session.js";
import { keepOnLeaving, newestThatFit, poolEntry, thisTab } from "../core/storage.js";
import { action, button, notice } from "../core/widgets.js";
import { keyLegend } from "../editors/keys.js";
import { computed, freshness, poolFrame, watchComputed } from "../pools/frame.js";
import { reviewCard } from "./card.js";
import { listen, settlesItem } from "./keys.js";

const MOST_SHOWN = 24;

function summary({ disagreements, likely_mislabels, items }) {
  if (!items.length)
    return [h("strong", "Nothing to review. "), "No disagreement or likely mislabel is open."];
  const more =
    items.length < disagreements + likely_mislabels ? " More appear below as you settle these." : "";
  return `${counted(disagreements, "disagreement")} and ${counted(likely_mislabels, "likely mislabel")}.${more}`;
}

function retiredNotice(name, retired, refresh) {
  async function bringBack() {
    const text = "Every skipped item is offered again, also to those who skipped it.";
    await askFirst("Forget all skips?", text, "Forget them");
    await post(`${poolPath(name)}/skips/clear`, {});
    refresh();
  }
  return notice(
    "warn",
    `Nobody is offered ${counted(retired, "item")} that too many annotators skipped.`,
    h("a", { href: itemsLink(name, { state: "skipped" }) }, "See the skipped items"),
    may("write") && action("Forget all skips", bringBack),
  );
}

function queue(signal, pool) {
  const source = watchComputed(signal, pool.name, "review", { limit: MOST_SHOWN });
  const reviewer = usualName();
  const keptAs = poolEntry("decisions", pool, reviewer);
  const shared = { signal, pool: () => pool, decide, acted: guardRepeats(signal, settlesItem) };
  const cards = new Map();
  const [tiles, earlier] = [h("div.tiles"), h("div.tiles")];
  const archive = h("details.earlier", { hidden: true });

  async function decide(id, label, { class_epoch }) {
    const body = { decisions: [{ id, label }], reviewer, class_epoch };
    await post(`${poolPath(pool.name)}/review`, body).finally(() => source.refresh());
  }

  /** New items only ever join at the end. */
  function merge({ items, disagreements, likely_mislabels }) {
    const listed = new Map(items.map((item) => [item.id, item]));
    // An item that a cut list lacks may only have moved down in it.
    const whole = items.length === disagreements + likely_mislabels;
    for (const [id, card] of cards) if (whole || listed.has(id)) card.update(listed.get(id));
    for (const item of items) {
      if (!cards.has(item.id)) cards.set(item.id, reviewCard(shared, item));
      const card = cards.get(item.id);
      if (!card.isDone() && card.element.parentNode !== tiles) tiles.append(card.element);
    }
  }

  function putAway() {
    for (const [id, card] of cards) {
      if (card.kept()) earlier.prepend(card.element);
      else if (card.isDone()) cards.delete(id) && card.element.remove();
    }
    archive.hidden = !earlier.children.length;
  }

  for (const { item, decision } of thisTab.get(keptAs) ?? []) {
    cards.set(item.id, reviewCard(shared, item, decision));
  }
  fill(archive, h("summary", "Your earlier decisions"), earlier);
  putAway();
  keepOnLeaving(signal, keptAs, () =>
    newestThatFit([...cards.values()].flatMap((card) => card.kept() || [])),
  );
  followPool(signal, pool, (latest) => {
    pool = latest;
    if (!pool.renamed.size) return;
    for (const card of cards.values()) card.rename(pool.renamed);
    source.refresh();
  });
  const head = computed(source, "review", (result) => {
    merge(result);
    return h("p.muted.summary", summary(result));
  });
  const retired = source.quietView(
    (number) => number > 0 && retiredNotice(pool.name, number, source.refresh),
    ({ result }) => result?.retired,
  );
  const tidy = h("div.tidy", button("Put finished items away", putAway));
  const keys = [
    [["←", "→"], "go to an item"],
    may("write") && [["1–9"], "settle it"],
    may("write") && [["E"], "open the editor"],
  ];
  listen(signal, tiles);
  return [
    h("div.flow.reviews", head, h("div.legend-keys", keyLegend(keys)), tiles, tidy, retired, archive),
    freshness(source),
  ];
}

export function reviewPage({ signal, name }) {
  const load = () => get(poolPath(name)).then(withRenames);
  const render = (pool) => !signal.aborted && h("div", queue(signal, pool));
  return [poolFrame(name, "Review"), loaded(load, render)];
}
