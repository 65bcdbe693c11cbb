// The parts that pages are made of.

import { fill, h } from "./dom.js";

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, h("span.spinner"), text);
export const empty = (title, ...body) =>
  h(
    "div.empty",
    h("strong", title),
    body.map((part) => h("div", part)),
  );
export const badge = (text, tone = "plain") => h("span.badge", { class: tone }, text);
export const notice = (tone, ...body) => h("div.notice", { class: tone }, body);
export const button = (text, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, text);
export const command = (text) => h("pre.scrolls", { tabindex: 0 }, h("code", text));

export function failure(error, retry) {
  return h(
    "div.empty.failure",
    { role: "alert" },
    h("strong", error.status === 404 ? "Not found" : "This could not be loaded"),
    h("div", error.message),
    error.status >= 500 && error.requestId && h("small", `Request ${error.requestId}`),
    retry && h("div", button("Try again", retry)),
  );
}

/** A button for one request. It waits for the answer, and shows a refusal beside itself. */
export function action(text, work, attributes) {
  const refusal = h("span.refusal", { role: "alert" });
  const control = button(text, run, attributes);
  async function run() {
    control.disabled = true;
    fill(refusal);
    try {
      await work();
    } catch (error) {
      fill(refusal, error.message);
    } finally {
      control.disabled = false;
    }
  }
  return h("span.action", control, refusal);
}

export function heading(title, { above, below, actions } = {}) {
  document.title = `${title} · nextpick`;
  return h(
    "div.heading",
    h("div", above && h("div.above", above), h("h1", title), below && h("div.muted", below)),
    actions && h("div.actions", actions),
  );
}

export function card(title, hint, ...body) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), hint && h("p", hint)), body);
}

/** Opens a dialog whose `body` scrolls. It is removed once it is closed. */
export function sheet(title, body, footer) {
  const dialog = h(
    "dialog.sheet",
    { "aria-label": title, onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", title),
      button("Close", () => dialog.close()),
    ),
    h("div.scrolls", { tabindex: 0 }, body),
    h("footer", footer),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

/** Each of `entries` is a name, a value and, if wanted, a line below. */
export function stats(entries) {
  const stat = ([name, value, below]) =>
    h("div", h("dt", name), h("dd.value", value), below && h("dd.below", below));
  return h("dl.stats", entries.filter(Boolean).map(stat));
}

export function facts(entries) {
  return h(
    "dl.facts",
    entries.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export function meter(share, label) {
  const now = Math.min(100, 100 * (share || 0));
  const attributes = { role: "progressbar", "aria-label": label, "aria-valuenow": Math.round(now) };
  return h("div.meter", attributes, h("div", { style: { width: now ? `max(4px, ${now}%)` : "0" } }));
}

/** A column is a title, a function of the row and, if wanted, classes: `number`, or `extra` to hide on a phone. */
export function table(label, columns, rows) {
  const shown = columns.filter(Boolean);
  const row = (entry) =>
    h(
      "tr",
      shown.map(([, cell, kind]) => h("td", { class: kind }, cell(entry))),
    );
  return h(
    "div.scrolls",
    { tabindex: 0, role: "group", "aria-label": label, "data-key": label },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
        ),
      ),
      h("tbody", rows.map(row)),
    ),
  );
}

/** Each of `options` is a value and its text. */
export function choice(label, options, value, onchange) {
  const option = ([own, text]) => h("option", { value: own, selected: own === value }, text);
  const attributes = { id: `choice-${label}`, onchange: (event) => onchange(event.target.value) };
  return h(
    "div.choice",
    h("label", { for: attributes.id }, label),
    h("select", attributes, options.map(option)),
  );
}

export function toggle(label, checked, onchange) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onchange?.(box.checked) });
  return h("label.toggle", box, label);
}
