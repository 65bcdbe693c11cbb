// One item under review. It keeps its place and size when it is settled, so no other slips under the pointer.

import { DIGITS } from "../core/digits.js";
import { fill, h, say } from "../core/dom.js";
import { percent } from "../core/format.js";
import { itemView } from "../core/item.js";
import { inWords, renamed, same } from "../core/label.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { badge, button, facts } from "../core/widgets.js";
import { canEdit } from "../editors/workbench.js";
import { consentToChangeLabel } from "../project/consent.js";
import { chooseLabel } from "./correction.js";
import { focusNextOpen } from "./keys.js";
import { partsEvidence } from "./parts.js";

const REASONS = { disagreement: "Annotators disagree", likely_mislabel: "Likely mislabelled" };

function evidence(pool, item) {
  if (taskOf(pool).hasParts) return partsEvidence(pool, item);
  const { data, votes, suggestion, confidence } = item;
  return [
    itemView(data),
    facts([
      ...votes.map((vote) => [h("bdi", vote.annotator ?? "Label"), inWords(vote.label)]),
      suggestion !== null && ["The model", `${inWords(suggestion)} (${percent(confidence)})`],
    ]),
  ];
}

/** The present label first, each with the text of its button. */
function candidates(pool, { label, votes, suggestion }) {
  const given = [label, ...votes.map((vote) => vote.label), suggestion].filter((one) => one !== null);
  const distinct = [...new Map(given.map((one) => [JSON.stringify(one), one])).values()];
  const giver = (one) => votes.find((vote) => same(vote.label, one))?.annotator;
  const name = (one) => (taskOf(pool).hasParts && giver(one) ? `${giver(one)}’s` : inWords(one));
  return distinct.map((one, index) => [`${index ? "Change to" : "Keep"} ${name(one)}`, one]);
}

/** The key presses the button while its card has the focus. */
const keyed = (key, text, onclick) => button(text, onclick, { "aria-keyshortcuts": key });

/** `decide(id, label, pool)` settles the item, or with a null label takes that back. */
export function reviewCard({ signal, pool, decide, acted }, item, decision) {
  const [header, body, footer] = [h("header"), h("div.evidence"), h("footer")];
  const refusal = h("p.refusal", { role: "alert" });
  const element = h(
    "article.card.review",
    { "aria-label": item.id, tabindex: -1 },
    header,
    body,
    refusal,
    footer,
  );
  let [busy, listed] = [false, true];

  async function settle(label, seen = pool()) {
    if (busy) return;
    busy = true;
    acted();
    try {
      if (!same(label, item.label)) await consentToChangeLabel(seen);
      await decide(item.id, label, seen);
      decision = label ?? undefined;
      listed = true;
      say(refusal, "");
      drawState();
      if (decision !== undefined && document.activeElement === element) focusNextOpen(element);
      acted();
    } catch (error) {
      say(refusal, error.message);
    } finally {
      busy = false;
    }
  }

  function choices() {
    async function other() {
      const seen = pool();
      const label = await chooseLabel(signal, seen, item, item.label);
      if (label !== undefined) settle(label, seen);
    }
    return [
      candidates(pool(), item).map(([text, label], index) => keyed(DIGITS[index], text, () => settle(label))),
      canEdit(pool()) && keyed("e", "Other…", other),
    ];
  }

  function drawState() {
    const settled = decision !== undefined;
    const focused = footer.contains(document.activeElement);
    const [state, tone] = settled
      ? ["Settled", "good"]
      : listed
        ? [REASONS[item.reason], "warn"]
        : ["No longer listed"];
    fill(header, h("code", item.id), badge(state, tone));
    element.classList.toggle("done", settled || !listed);
    if (footer.offsetHeight) footer.style.minHeight = `${footer.offsetHeight}px`;
    const undo = button("Undo", () => settle(null));
    if (settled) fill(footer, h("bdi", `Settled as ${inWords(decision)}`), undo);
    else fill(footer, listed && may("write") && choices());
    if (focused) footer.querySelector("button")?.focus({ preventScroll: true });
  }

  /** `latest` is the item as the queue has it now, if it has it. */
  function update(latest) {
    if (busy || decision !== undefined) return;
    const changed = latest && !same(latest, item);
    if (!changed && listed === Boolean(latest)) return;
    [item, listed] = [latest ?? item, Boolean(latest)];
    if (changed) fill(body, evidence(pool(), item));
    drawState();
  }

  /** At once, since a click would otherwise send an old name as a new class. */
  function rename(names) {
    const votes = item.votes.map((vote) => ({ ...vote, label: renamed(vote.label, names) }));
    item = { ...item, votes, label: renamed(item.label, names), suggestion: renamed(item.suggestion, names) };
    decision = renamed(decision, names);
    draw();
  }

  function draw() {
    fill(body, evidence(pool(), item));
    drawState();
  }

  draw();
  return {
    element,
    update,
    rename,
    isDone: () => decision !== undefined || !listed,
    /** What a reload needs to offer Undo again. */
    kept: () => decision !== undefined && { item, decision },
  };
}
