// The pool as groups of like items. Naming them is the quick way to find a pool's classes.

import { get, poolPath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, percent, sum } from "../core/format.js";
import { choice } from "../core/forms.js";
import { poolLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { linkButton, meter } from "../core/widgets.js";
import { computed, freshness, poolFrame, watchComputed } from "../pools/frame.js";
import { groupCard } from "./card.js";

const COUNTS = [5, 10, 20, 50, 100, 200, 500];

function groupsView(signal, pool) {
  const source = watchComputed(signal, pool.name, "groups");
  const [tiles, names] = [h("div.tiles"), h("datalist", { id: "class-names" })];
  const [busy, canName] = [h("span.muted", { role: "status" }), may("write") && taskOf(pool).namesGroups];
  let cards = new Map();
  const shared = { signal, pool, canName, refresh: source.refresh, nextNumber: () => cards.size };

  /** A card stays as long as its group does, and with it what has been typed there. */
  function merge({ grouping, groups }) {
    const before = cards;
    cards = new Map();
    for (const group of groups) {
      const key = [grouping, group.group, group.size].join();
      cards.set(key, before.get(key) ?? groupCard(shared, grouping, group));
      cards.get(key).update(group);
    }
    for (const [key, { element }] of before) if (!cards.has(key)) element.remove();
    [...cards.values()].forEach(({ element }, at) => {
      if (tiles.children[at] !== element) tiles.insertBefore(element, tiles.children[at] ?? null);
    });
    const known = new Set([...pool.classes, ...groups.flatMap((group) => group.name ?? [])]);
    names.replaceChildren(...[...known].map((value) => h("option", { value })));
  }

  async function regroup(wanted) {
    fill(busy, "Grouping again…");
    await get(`${poolPath(pool.name)}/groups`, { count: wanted }).catch((error) => fill(busy, error.message));
    source.refresh();
  }

  function summary(result) {
    merge(result);
    const { groups, items } = result;
    const named = groups.filter((group) => group.name);
    const share = sum(named.map((group) => group.size)) / (items || 1);
    const counts = new Set([...COUNTS.filter((one) => one < items), groups.length]);
    const options = [...counts].sort((a, b) => a - b).map((one) => [one, count(one)]);
    const [page, next] = pool.goal ? ["label", "Start labelling"] : ["setup", "Choose a goal"];
    fill(busy);
    return h(
      "section.card.flow.tight",
      { "aria-label": "Groups" },
      h(
        "h2",
        named.length
          ? `${count(named.length)} of ${counted(groups.length, "group")} named, with ${percent(share)} of the items`
          : `${counted(items, "item")} in ${counted(groups.length, "group")}`,
      ),
      named.length > 0 && meter(share, "Items in named groups"),
      h(
        "p.muted",
        "Like items are grouped together, and each group shows its most typical ones. ",
        canName &&
          "Name a group to make that a class and suggest it for the group's items. Several groups can share a name. " +
            "The model learns from suggestions, but they never count as labels.",
      ),
      h(
        "div.actions",
        choice("Groups", options, groups.length, regroup),
        busy,
        canName && named.length > 0 && linkButton(next, poolLink(pool.name, page), true),
      ),
    );
  }

  return [computed(source, "grouping", summary), tiles, names, freshness(source)];
}

export function groupsPage({ signal, name }) {
  const load = () => get(poolPath(name));
  return [poolFrame(name, "Groups"), loaded(load, (pool) => groupsView(signal, pool))];
}
