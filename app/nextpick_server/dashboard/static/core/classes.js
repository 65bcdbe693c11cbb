// Follows a pool and the names of its classes, which a lead may change while others work.

import { get, poolPath } from "./api.js";
import { assignDigits } from "./digits.js";
import { same } from "./label.js";
import { repeat } from "./live.js";
import { lasting, poolEntry } from "./storage.js";

async function renamesSince(pool, since) {
  const { renamed, ...classes } = await get(`${poolPath(pool.name)}/classes/renames`, { since });
  return { ...classes, renamed: new Map(since === undefined ? [] : Object.entries(renamed)) };
}

/** The browser keeps them, so that they also outlive a reload after a class was removed. */
async function digitsOf(pool) {
  const entry = poolEntry("digits", pool);
  const { epoch = pool.class_epoch, pairs } = lasting.get(entry) ?? {};
  const latest =
    epoch === pool.class_epoch ? { ...pool, renamed: new Map() } : await renamesSince(pool, epoch);
  const digits = assignDigits(new Map(pairs), latest.classes, latest.renamed);
  lasting.set(entry, { epoch: latest.class_epoch, pairs: [...digits] });
  return digits;
}

/**
 * The pool with its `class_epoch` and two Maps: `digits` gives each digit's class, and `renamed` what the names of
 * the epoch `since` are now.
 */
export async function withRenames(pool, since) {
  const latest = { ...pool, ...(await renamesSince(pool, since)) };
  return { ...latest, digits: await digitsOf(latest) };
}

/** `pool` is from `withRenames`, and so is what `onChange` gets. */
export function followPool(signal, pool, onChange) {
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
