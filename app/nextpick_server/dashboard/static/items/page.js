// Looks through a pool's items.

import { get, poolPath } from "../core/api.js";
import { withRenames } from "../core/classes.js";
import { loaded } from "../core/forms.js";
import { poolFrame } from "../pools/frame.js";
import { filterCard } from "./filters.js";
import { itemList } from "./list.js";

export function browsePage({ signal, name, filters }) {
  const path = poolPath(name);
  async function load() {
    const pool = await withRenames(await get(path));
    const [people, first] = await Promise.all([
      get(`${path}/annotators`),
      get(`${path}/items`, { limit: 8 }),
    ]);
    return { pool, annotators: people.data.map((one) => one.name), sample: first.data };
  }
  const render = (found) => [filterCard(found, filters, signal), itemList(signal, found.pool, filters)];
  return [poolFrame(name, "List"), loaded(load, render)];
}
