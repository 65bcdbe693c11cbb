// Says, on every page, what the service does not have yet.

import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { button, notice } from "../core/widgets.js";
import { discard, flush, isStored, outbox, refused, retry, waiting } from "./outbox.js";

export function describe({ label, skip }) {
  if (skip) return "skipped";
  if (label === null) return "label withdrawn";
  return [label].flat().join(", ") || "no class";
}

function download(entries) {
  const lines = entries.map(
    ({ pool, id, label, annotator }) => `${JSON.stringify({ pool, id, label, annotator })}\n`,
  );
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  h("a", { href, download: "unsaved-labels.jsonl" }).click();
}

function downloadButton() {
  return button("Download", () => download([...refused(), ...waiting()].filter((entry) => !entry.skip)));
}

function delayNotice(entries) {
  const kept = entries.every(isStored)
    ? "Nothing is lost: this browser keeps trying, also after a reload."
    : "This browser cannot store anything, so keep this tab open.";
  return notice(
    "warn",
    h(
      "div",
      h("strong", `${counted(entries.length, "answer")} not saved yet. `),
      `${outbox.trouble} ${kept}`,
    ),
    h("div.actions", button("Try now", flush), downloadButton()),
  );
}

function refusalNotice(entries) {
  const line = (entry) => h("li", `${entry.pool} · ${entry.id} · ${describe(entry)}: ${entry.refusal}`);
  return notice(
    "bad",
    h(
      "div",
      h("strong", `The service refused ${counted(entries.length, "answer")}.`),
      h("ul", entries.map(line)),
    ),
    h(
      "div.actions",
      button("Send again", () => entries.forEach(retry)),
      downloadButton(),
      button("Discard", () => entries.forEach(discard)),
    ),
  );
}

export function unsavedBanner() {
  const banner = h("div.unsaved", { role: "alert" });
  let shown;
  function update() {
    const [delayed, rejected] = [outbox.trouble ? waiting() : [], refused()];
    const state = JSON.stringify([outbox.trouble, delayed, rejected]);
    if (state === shown) return;
    shown = state;
    fill(banner, delayed.length > 0 && delayNotice(delayed), rejected.length > 0 && refusalNotice(rejected));
  }
  outbox.addEventListener("change", update);
  update();
  return banner;
}
