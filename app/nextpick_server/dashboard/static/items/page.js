// Looks through a pool's items.

import { withRenames } from "../core/classes.js";
import { loaded } from "../core/live.js";
import { poolFrame, withSample } from "../pools/frame.js";
import { filterCard } from "./filters.js";
import { itemList } from "./list.js";

export function browsePage({ signal, name, filters }) {
  async function load() {
    const { pool, sample } = await withSample(name, 8);
    return { pool: await withRenames(pool), sample };
  }
  const render = (found) => [filterCard(found, filters, signal), itemList(signal, found.pool, filters)];
  return [poolFrame(name, "List"), loaded(load, render)];
}
