// Follows a pool and the names of its classes, which a lead may change while others work.

import { get, poolPath } from "./api.js";
import { repeat } from "./live.js";

/** The pool with its `class_epoch`, and `renamed`: a Map of what the names of the epoch `since` are now. */
export async function withRenames(pool, since) {
  const { renamed, ...classes } = await get(`${poolPath(pool.name)}/classes/renames`, { since });
  return { ...pool, ...classes, renamed: new Map(since === undefined ? [] : Object.entries(renamed)) };
}

/** `pool` is from `withRenames`, and so is what `onChange` gets. */
export function followPool(signal, pool, onChange) {
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  async function load() {
    const latest = { ...pool, ...(await get(poolPath(pool.name))), renamed: new Map() };
    return same(latest.classes, pool.classes) ? latest : withRenames(latest, pool.class_epoch);
  }
  repeat(signal, 2, async () => {
    // The page's own requests report a service that cannot be reached.
    const latest = await load().catch(() => pool);
    if (!signal.aborted && !same(latest, pool)) onChange((pool = latest));
  });
}
