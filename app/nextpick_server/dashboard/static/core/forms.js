// The parts that forms are made of.

import { fill, h } from "./dom.js";
import { attempt } from "./widgets.js";

let fields = 0;

export function field(label, control, hint) {
  control.id ||= `field-${(fields += 1)}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div.field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small.muted", { id: `${control.id}-hint` }, hint),
  );
}

/** Each of `options` is a value and its text. */
export function select(options, value, attributes = {}) {
  const option = ([own, text]) => h("option", { value: own, selected: own === value }, text);
  return h("select", attributes, options.map(option));
}

/** A labelled list that acts as soon as it is changed. */
export function choice(label, options, value, onchange) {
  const list = select(options, value, { id: `choice-${label}`, onchange: () => onchange(list.value) });
  return h("div.choice", h("label", { for: list.id }, label), list);
}

/** Options whose texts are their values. */
export const plainOptions = (names) => names.map((name) => [name, name]);

export const numberInput = (value, attributes) =>
  h("input", { type: "number", step: "any", value, ...attributes });
export const numberIn = (input) => (input.value === "" ? null : input.valueAsNumber);

// Rounded, since 100 × 0.07 is not 7 in binary.
const tidy = (number) => Number(number.toPrecision(12));
export const inPercent = (share) => tidy(100 * share);
export const percentInput = (share, attributes) =>
  numberInput(share == null ? null : inPercent(share), attributes);
export const shareIn = (input) => (input.value === "" ? null : tidy(input.valueAsNumber / 100));

export const linesIn = (input) =>
  input.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Waits for `work`, and shows its refusal, or the text that it returns, beside the button. */
export function form(submitText, work, ...body) {
  const [refusal, done] = [h("span.refusal", { role: "alert" }), h("span.done", { role: "status" })];
  const submit = h("button.primary", submitText);
  async function run() {
    fill(done);
    const result = await work();
    if (typeof result === "string") fill(done, result);
  }
  function onsubmit(event) {
    event.preventDefault();
    if (!submit.disabled) attempt(submit, refusal, run);
  }
  const element = h(
    "form.flow",
    { onsubmit, oninput: () => fill(done) },
    body,
    h("div.action", submit, refusal, done),
  );
  // A browser cannot point at an invalid field that is folded away, and would refuse the form without a word.
  element.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), {
    capture: true,
  });
  return element;
}

export const disclosure = (summary, ...body) => h("details.more", h("summary", summary), body);
