// An item in a list: its content in brief, its label and its state.

import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { itemView } from "../core/item.js";
import { inWords } from "../core/label.js";
import { badge } from "../core/widgets.js";

/** Each with its text and tone. */
export const STATES = {
  unlabelled: ["Unlabelled", "plain"],
  labelled: ["Labelled", "good"],
  machine: ["By machine", "busy"],
  skipped: ["Skipped", "warn"],
  disputed: ["Disputed", "bad"],
};

export const labelOf = (item) => item.label ?? item.machine_label;
export const hasImage = ({ data }) => data?.image != null;

export const stateBadge = ({ state, in_pool }) =>
  in_pool ? badge(...(STATES[state] ?? [state])) : badge("Left the pool");

export function labelText(item) {
  if (labelOf(item) != null) return h("bdi", inWords(labelOf(item)));
  return item.suggestion && h("span.muted", h("bdi", inWords(item.suggestion.label)), " (suggested)");
}

export function guessText({ prediction, confidence, blind }) {
  if (blind) return h("span.muted", { title: "It belongs to a random sample" }, "Hidden");
  return (
    prediction && [h("bdi", prediction), confidence !== null && h("span.muted", ` ${percent(confidence)}`)]
  );
}

/** An item without any content is known by its id. */
export function inBrief({ id, data }) {
  const view = itemView(data, { brief: true });
  return view.childElementCount ? view : h("code", id);
}
