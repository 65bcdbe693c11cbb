// The items that an annotator holds: fetched ahead, renewed while the page is in view, given back at the end.

import { get, post } from "../core/api.js";
import { repeat } from "../core/live.js";
import { outbox, waiting } from "./outbox.js";

const HELD = 5;
const LONGEST_PAUSE_SECONDS = 10;
const RENEWAL_SECONDS = 30;

export function openFeed({ signal, pool, annotator, onChange }) {
  const feed = { items: [], reason: null, error: null, notices: [], goalReached: false };
  // The same annotator may hold an item in another tab, which must keep it when this one closes.
  const session = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const leaseOf = (items) => ({ pool: pool.name, annotator, session, ids: items.map((item) => item.id) });
  const unsent = () => waiting().filter((entry) => entry.pool === pool.name && entry.annotator === annotator);
  let gone = new Set();
  let pause = 1;

  async function topUp() {
    if (feed.items.length >= HELD && !feed.notices.length) return;
    // The service counts an item as held until its label arrives, and may have read before that.
    gone = new Set(unsent().map((entry) => entry.id));
    const limit = HELD + Math.min(gone.size, 4 * HELD);
    try {
      const next = await get("queries/next", { pool: pool.name, annotator, session, limit });
      if (signal.aborted) return release(next.data);
      const known = new Set([...gone, ...feed.items.map((item) => item.id)]);
      feed.items.push(...next.data.filter((item) => !known.has(item.id)));
      [feed.reason, feed.error] = [next.reason, null];
      [feed.notices, feed.goalReached] = [next.notices, next.goal_reached];
      pause = Math.min(next.retry_after_seconds ?? 2, LONGEST_PAUSE_SECONDS);
    } catch (error) {
      [feed.error, pause] = [error, 3];
    }
    onChange();
  }

  async function renew() {
    // An item that was brought back is held again only once the service has heard of that.
    const answered = new Set(unsent().map((entry) => entry.id));
    const held = feed.items.filter((item) => !answered.has(item.id) && !item.lost);
    if (!held.length) return;
    // A failed renewal needs no word: the next one follows, and a label is accepted without a lease.
    const { lost = [] } = await post("queries/renew", leaseOf(held)).catch(() => ({}));
    if (!lost.length) return;
    for (const item of held) item.lost = lost.includes(item.id);
    // An answer that is on its way may still offer them.
    for (const id of lost) gone.add(id);
    // The item on screen stays, or a key meant for it would label another.
    feed.items = feed.items.filter((item, index) => index === 0 || !item.lost);
    onChange();
    feed.refresh();
  }

  function release(items) {
    // A lease that cannot be given back runs out by itself.
    if (items.length) post("queries/release", leaseOf(items), { keepalive: true }).catch(() => {});
  }

  feed.refresh = repeat(signal, () => pause, topUp);
  feed.take = () => {
    const item = feed.items.shift();
    gone.add(item.id);
    return item;
  };
  // A copy, so that a renewal that was asked for earlier says nothing about it.
  feed.putBack = (item) => {
    feed.items = [{ ...item, lost: false }, ...feed.items.filter((other) => other.id !== item.id)];
  };

  repeat(signal, Math.min(pool.lease_seconds / 3, RENEWAL_SECONDS), renew);
  outbox.addEventListener("change", () => (unsent().length && feed.items.length > 2) || feed.refresh(), {
    signal,
  });
  addEventListener("pagehide", () => release(feed.items), { signal });
  signal.addEventListener("abort", () => release(feed.items));
  return feed;
}
