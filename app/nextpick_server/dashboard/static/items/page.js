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
    const [pool, first] = await Promise.all([
      get(path).then(withRenames),
      get(`${path}/items`, { limit: 8 }),
    ]);
    return { pool, sample: first.data };
  }
  const render = (found) => [filterCard(found, filters, signal), itemList(signal, found.pool, filters)];
  return [poolFrame(name, "List"), loaded(load, render)];
}
