// The classes that were chosen lately, which a long list shows first and the search prefers.

import { renamed } from "../core/label.js";
import { poolEntry, thisTab } from "../core/storage.js";

const MOST_SHOWN = 5;
const MOST_KEPT = 100;

export function recentClasses(pool) {
  const entry = poolEntry("recent", pool);
  let { latestFirst = [], shown = [] } = thisTab.get(entry) ?? {};
  const keep = () => thisTab.set(entry, { latestFirst, shown });
  return {
    latestFirst: () => latestFirst,
    shown: () => shown,
    /** A newcomer takes the place of the class that has rested longest, so the others stay under the pointer. */
    add(name) {
      latestFirst = [...new Set([name, ...latestFirst])].slice(0, MOST_KEPT);
      const stays = (one) => latestFirst.slice(0, MOST_SHOWN).includes(one);
      if (shown.length < MOST_SHOWN) shown = [...new Set([...shown, name])];
      else if (!shown.includes(name)) shown = shown.map((one) => (stays(one) ? one : name));
      keep();
    },
    rename(names) {
      if (!names.size) return;
      [latestFirst, shown] = [renamed(latestFirst, names), renamed(shown, names)];
      keep();
    },
  };
}
