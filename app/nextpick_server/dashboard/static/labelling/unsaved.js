// Says, on every page, what the service does not have yet.

import { fill, h, listOf } from "../core/dom.js";
import { counted } from "../core/format.js";
import { inWords } from "../core/label.js";
import { askFirst } from "../core/question.js";
import { session } from "../core/session.js";
import { save } from "../core/transfer.js";
import { action, button, notice } from "../core/widgets.js";
import { countOfOthers, discard, flush, isStored, outbox, refused, retry, waiting } from "./outbox.js";

const RETURN = "They go out when the same key signs in here, or a key tied to the same annotator.";

export function describe({ label, skip, unskip }) {
  if (skip) return "skipped";
  if (unskip) return "skip withdrawn";
  if (label === null) return "label withdrawn";
  return inWords(label);
}

function download() {
  const labels = [...refused(), ...waiting()].filter((entry) => "label" in entry);
  const line = ({ pool, id, label, annotator }) => `${JSON.stringify({ pool, id, label, annotator })}\n`;
  save(new Blob(labels.map(line), { type: "application/jsonl" }), "unsaved-labels.jsonl");
}

function delayNotice(entries) {
  const kept = entries.every(isStored)
    ? "Nothing is lost: this browser keeps trying, also after a reload."
    : "This browser cannot store anything, so keep this tab open.";
  const why = session.caller ? `${outbox.trouble} ${kept}` : RETURN;
  return notice(
    "warn",
    [h("strong", `${counted(entries.length, "answer")} not saved yet. `), why],
    h("div.actions", session.caller && button("Try now", flush), button("Download", download)),
  );
}

function refusalNotice(entries) {
  const answers = counted(entries.length, "answer");
  async function discardAll() {
    await askFirst(`Discard ${answers}?`, "There is no other copy.", "Discard them");
    entries.forEach(discard);
  }
  const line = (entry) => `${entry.pool} · ${entry.id} · ${describe(entry)}: ${entry.refusal}`;
  return notice(
    "bad",
    [h("strong", `The service refused ${answers}.`), listOf("ul", entries, line)],
    h(
      "div.actions",
      button("Send again", () => entries.forEach(retry)),
      button("Download", download),
      action("Discard", discardAll),
    ),
  );
}

function othersNotice(number) {
  const whose = session.caller ? " of another key" : "";
  return notice("plain", `This browser keeps ${counted(number, "unsent answer")}${whose}. ${RETURN}`);
}

export function unsavedBanner() {
  const banner = h("div.unsaved", { role: "alert" });
  let shown;
  function update() {
    const [delayed, rejected] = [outbox.trouble || !session.caller ? waiting() : [], refused()];
    // Until the service has said whose the key is, all answers would count as someone else's.
    const others = session.key && !session.caller ? 0 : countOfOthers();
    const state = JSON.stringify([outbox.trouble, delayed, rejected, others, !session.caller]);
    if (state === shown) return;
    shown = state;
    fill(
      banner,
      delayed.length > 0 && delayNotice(delayed),
      rejected.length > 0 && refusalNotice(rejected),
      others > 0 && othersNotice(others),
    );
  }
  outbox.addEventListener("change", update);
  update();
  return banner;
}
