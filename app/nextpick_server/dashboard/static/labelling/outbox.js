// Labels and skips on their way to the service. Each is stored in the browser before it is sent, and removed
// only once the service has it. Every tab sends them oldest first, and the idempotency key makes it harmless
// that two send the same one.

import { poolPath, post } from "../core/api.js";
import { session } from "../core/session.js";
import { lasting } from "../core/storage.js";

const PREFIX = "outbox.";
const LONGEST_PAUSE_SECONDS = 10;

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

export const waiting = () => entries().filter((entry) => !entry.refusal);
export const refused = () => entries().filter((entry) => entry.refusal);
export const isStored = (entry) => lasting.holds(entry.name);

/** `answer` has `pool`, `annotator`, `id`, and either `skip` or a `label`, which is null to retract. */
export function submit(answer) {
  const all = entries();
  for (const entry of all) if (entry.refusal && sameItem(entry, answer)) lasting.remove(entry.name);
  const name = PREFIX + crypto.getRandomValues(new Uint32Array(4)).join("-");
  // The clock can be set back.
  const order = Math.max(Date.now(), (all.at(-1)?.order ?? 0) + 1);
  lasting.set(name, { ...answer, name, order });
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

function send({ name, pool, annotator, id, label, skip }) {
  const options = { headers: { "Idempotency-Key": name }, keepalive: true };
  if (skip) return post("queries/skip", { pool, annotator, ids: [id] }, options);
  return post(`${poolPath(pool)}/labels`, { labels: [{ id, label, annotator }] }, options);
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
    const replaced = () => waiting().findLast((other) => sameItem(other, entry))?.name !== entry.name;
    if (!error.passing && replaced()) lasting.remove(entry.name);
    else if (!error.passing) lasting.set(entry.name, { ...entry, refusal: error.message });
  }
  if (!waiting().length) outbox.trouble = null;
  changed();
  return !outbox.trouble;
}

addEventListener("online", flush);
addEventListener("storage", () => {
  if (!waiting().length) outbox.trouble = null;
  changed();
});
addEventListener("beforeunload", (event) => waiting().length && event.preventDefault());
