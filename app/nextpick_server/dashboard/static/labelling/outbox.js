// Labels and skips on their way to the service. Each is stored in the browser before it is sent, and removed
// only once the service has it. Every tab sends them oldest first, and the idempotency key makes it harmless
// that two send the same one. An answer belongs to the key that it was given with.

import { poolPath, post } from "../core/api.js";
import { ownerOf, session } from "../core/session.js";
import { lasting } from "../core/storage.js";

const PREFIX = "outbox.";
const LONGEST_PAUSE_SECONDS = 10;
const KEEPALIVE_CHARACTERS = 10_000;

export const outbox = Object.assign(new EventTarget(), { trouble: null });
let [sending, failures, timer] = [false, 0, undefined];

const changed = () => outbox.dispatchEvent(new Event("change"));
const sameItem = (a, b) => a.pool === b.pool && a.id === b.id && a.annotator === b.annotator;

function entries() {
  const names = lasting.names().filter((name) => name.startsWith(PREFIX));
  return names
    .map(lasting.get)
    .filter(Boolean)
    .sort((a, b) => a.order - b.order);
}

/** A key that is tied to an annotator also takes over their answers from a key that it replaces. */
function isOwn(entry) {
  const caller = session.caller ?? session.lapsed;
  if (!caller) return false;
  if (caller.annotator) return caller.annotator === entry.annotator;
  // An answer from before the service had keys belongs to none in particular.
  return entry.owner === null || entry.owner === ownerOf(caller);
}

export const waiting = () => entries().filter((entry) => isOwn(entry) && !entry.refusal);
export const refused = () => entries().filter((entry) => isOwn(entry) && entry.refusal);
export const countOfOthers = () => entries().filter((entry) => !isOwn(entry)).length;
export const isStored = (entry) => lasting.holds(entry.name);

/** `answer` has `pool`, `annotator`, `id`, and `skip` with any `note`, `unskip` or a `label`, which is null to retract. */
export function submit(answer) {
  const all = entries();
  for (const entry of refused()) if (sameItem(entry, answer)) lasting.remove(entry.name);
  const name = PREFIX + crypto.getRandomValues(new Uint32Array(4)).join("-");
  // The clock can be set back.
  const order = Math.max(Date.now(), (all.at(-1)?.order ?? 0) + 1);
  lasting.set(name, { ...answer, name, order, owner: ownerOf(session.caller) });
  changed();
  if (!outbox.trouble) flush();
}

export function retry(entry) {
  lasting.set(entry.name, { ...entry, refusal: null });
  changed();
  flush();
}

export function discard(entry) {
  lasting.remove(entry.name);
  changed();
}

async function send({ name, pool, annotator, id, label, skip, note, unskip, class_epoch }) {
  // A browser refuses to keep a large request alive.
  const keepalive = JSON.stringify(label ?? null).length < KEEPALIVE_CHARACTERS;
  const options = { headers: { "Idempotency-Key": name }, keepalive };
  if (skip || unskip)
    return post(`queries/${skip ? "skip" : "unskip"}`, { pool, annotator, ids: [id], note }, options);
  const body = { labels: [{ id, label, annotator }], class_epoch };
  const { overruled } = await post(`${poolPath(pool)}/labels`, body, options);
  if (overruled.length) outbox.dispatchEvent(new CustomEvent("overruled", { detail: { pool, id } }));
}

export async function flush() {
  if (sending) return;
  clearTimeout(timer);
  sending = true;
  while (session.caller && waiting().length) {
    if (!(await deliver(waiting()[0]))) {
      timer = setTimeout(flush, 1000 * Math.min(2 ** failures++, LONGEST_PAUSE_SECONDS));
      break;
    }
  }
  sending = false;
}

/** Whether the service gave its last word on the entry. */
async function deliver(entry) {
  try {
    await send(entry);
    lasting.remove(entry.name);
    [outbox.trouble, failures] = [null, 0];
  } catch (error) {
    outbox.trouble = error.passing ? error.message : null;
    const replaced = () => entries().findLast((other) => sameItem(other, entry))?.name !== entry.name;
    if (!error.passing && replaced()) lasting.remove(entry.name);
    else if (!error.passing) lasting.set(entry.name, { ...entry, refusal: error.message });
  }
  if (!waiting().length) outbox.trouble = null;
  changed();
  return !outbox.trouble;
}

session.addEventListener("change", () => {
  if (!session.lapsed || session.caller) [outbox.trouble, failures] = [null, 0];
  changed();
  flush();
});
addEventListener("online", flush);
addEventListener("storage", () => {
  if (!waiting().length) outbox.trouble = null;
  changed();
});
addEventListener("beforeunload", (event) => waiting().length && event.preventDefault());
