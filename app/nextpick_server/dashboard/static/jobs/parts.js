// What the pages about jobs share.

import { stackedBar } from "../charts/bars.js";
import { colour } from "../charts/frame.js";
import { get, getAll, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { duration, percent, shortId } from "../core/format.js";
import { choice } from "../core/forms.js";
import { may } from "../core/session.js";
import { action, badge, meter } from "../core/widgets.js";

export const STATES = {
  queued: "plain",
  running: "busy",
  succeeded: "good",
  failed: "bad",
  cancelled: "plain",
};
const PHASES = ["load", "embed", "goal", "train", "mala", "kde", "diversity", "select", "save"];

export const isActive = (job) => job.state === "queued" || job.state === "running";
export const stateBadge = (job) =>
  badge(job.state === "running" ? `running ${percent(job.progress)}` : job.state, STATES[job.state]);
const place = (phase) => (PHASES.includes(phase) ? PHASES.indexOf(phase) : PHASES.length);
export const phaseColour = (phase) => colour(place(phase));
export const phaseOrder = (a, b) => place(a) - place(b);

/** Name and seconds, in the order in which they run. */
export const phasesOf = (job) => Object.entries(job.timings.phases).sort(([a], [b]) => phaseOrder(a, b));

export function progressOf({ state, phase, progress }) {
  const doing = phase?.replaceAll("_", " ") ?? (state === "queued" ? "waiting for a worker" : "starting");
  return [meter(progress, "Progress"), h("small.muted", doing)];
}

export function phaseBar(phases) {
  const label = phases.map(([phase, seconds]) => `${phase} ${duration(seconds)}`).join(", ");
  const parts = phases.map(([phase, value]) => ({ value, paint: phaseColour(phase) }));
  return parts.length > 0 && stackedBar(label, parts);
}

/** Waits for a job to succeed, and throws its error if it does not. */
export async function ended(job, signal) {
  while (isActive(job)) {
    signal.throwIfAborted();
    job = await get(`jobs/${job.id}`, { wait: 10 });
    const { notices = [] } = job.state === "queued" ? await get(poolPath(job.pool)) : {};
    const unserved = notices.find(({ code }) => code === "no_worker");
    if (unserved) throw new Error(unserved.message);
  }
  signal.throwIfAborted();
  if (job.state !== "succeeded") throw new Error(job.error ?? "The job was cancelled.");
  return job;
}

export function cancelButton(job, refresh) {
  const cancel = () => post(`jobs/${job.id}/cancel`).then(refresh);
  const attributes = { "aria-label": `Cancel job ${shortId(job.id)}`, "data-key": `cancel ${job.id}` };
  return isActive(job) && may("write") && action("Cancel", cancel, attributes);
}

// A new address makes a new page, in which this list should have the focus again.
let lastChanged = null;

/** Lists that change the address. Each of `fields` is a filter's name, its label, and its options or their promise. */
export function filterBar(filters, link, fields) {
  function field([name, label, options]) {
    const slot = h("div");
    const value = filters[name] ?? "";
    function go(chosen) {
      lastChanged = name;
      location.hash = link({ ...filters, cursor: null, [name]: chosen || null });
    }
    Promise.resolve(options).then((known) => {
      const listed = known.some(([own]) => own === value) ? known : [...known, [value, value]];
      fill(slot, choice(label, listed, value, go));
      if (lastChanged !== name) return;
      lastChanged = null;
      slot.querySelector("select").focus();
    });
    return slot;
  }
  return h("div.filters", fields.map(field));
}

/** Options for the names that a route lists. Should it fail, the page's own request says so. */
export async function namesAt(path) {
  const rows = await getAll(path).catch(() => []);
  return [["", "All"], ...rows.map(({ name }) => [name, name])];
}
