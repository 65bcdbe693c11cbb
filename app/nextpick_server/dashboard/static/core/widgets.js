// The parts that pages are made of.

import { fill, h } from "./dom.js";

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, h("span.spinner"), text);
export function empty(title, ...body) {
  const lines = body.map((part) => h("div", part));
  return h("div.empty", h("strong", title), lines);
}

export const emptyCard = (...content) => h("div.card", empty(...content));
export const badge = (text, tone = "plain") => h("span.badge", { class: tone }, text);
export const notice = (tone, text, ...controls) => h("div.notice", { class: tone }, h("div", text), controls);
export const button = (text, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, text);
export const linkButton = (text, href, primary) => h("a.button", { href, class: primary && "primary" }, text);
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

/** Keeps `control` disabled while `work` runs, and writes its error into `refusal`. */
export async function attempt(control, refusal, work) {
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

/** A button for one request. It waits for the answer, and shows a refusal beside itself. */
export function action(text, work, attributes) {
  const refusal = h("span.refusal", { role: "alert" });
  const control = button(text, () => attempt(control, refusal, work), attributes);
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

export const closeButton = (text = "Close", attributes) =>
  button(text, ({ target }) => target.closest("dialog").close(), attributes);

/** Opens a modal dialog of the CSS class `kind`. It is removed once it is closed. */
export function openDialog(kind, label, ...body) {
  const dialog = h(`dialog.${kind}`, { "aria-label": label, onclose: () => dialog.remove() }, body);
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

/** Opens a dialog whose `body` scrolls. */
export function sheet(title, body, footer) {
  const header = h("header", h("h2", title), closeButton());
  return openDialog("sheet", title, header, h("div.scrolls", { tabindex: 0 }, body), h("footer", footer));
}

/** Each of `entries` is a name, a value and, if wanted, a line below. */
export function stats(entries) {
  const stat = ([name, value, below]) =>
    h("div", h("dt", name), h("dd.value", value), below && h("dd.below", below));
  return h("dl.stats", entries.filter(Boolean).map(stat));
}

/** Each of `entries` is a name and a value. Without any, there is no list. */
export function facts(entries) {
  const rows = entries.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return rows.length > 0 && h("dl.facts", rows);
}

export function meter(share, label) {
  const now = Math.min(100, 100 * (share || 0));
  const attributes = { role: "progressbar", "aria-label": label, "aria-valuenow": Math.round(now) };
  return h("div.meter", attributes, h("div", { style: { width: now ? `max(4px, ${now}%)` : "0" } }));
}

/** A column is a title, a function of the row and, if wanted, classes: `number`, or `extra` to hide on a phone. */
export function table(label, columns, rows) {
  const shown = columns.filter(Boolean);
  const titles = shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const cells = (row) => shown.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  const body = rows.map((row) => h("tr", cells(row)));
  const attributes = { tabindex: 0, role: "group", "aria-label": label, "data-key": label };
  return h("div.scrolls", attributes, h("table", h("thead", h("tr", titles)), h("tbody", body)));
}

/** A card that holds a table. Without rows, there is none. */
export const tableCard = (title, hint, columns, rows) =>
  rows.length > 0 && card(title, hint, table(title, columns, rows));

export function toggle(label, checked, onchange) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onchange?.(box.checked) });
  return h("label.toggle", box, label);
}
