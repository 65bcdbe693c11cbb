// A table of columns as the service describes them, each with a choice of its use.

import { fill, h } from "../core/dom.js";
import { count, counted, joined, words } from "../core/format.js";
import { select } from "../core/forms.js";
import { table } from "../core/widgets.js";

export const FIELDS = { text: "The text to label", label: "Its label", id: "Its id" };
const FEATURES = {
  number: "Feature: number",
  category: "Feature: category",
  boolean: "Feature: yes or no",
  date: "Feature: date",
  date_dmy: "Feature: date, day first",
  date_mdy: "Feature: date, month first",
  words: "Feature: words",
};
const REASONS = {
  free_text: "It holds free text.",
  like_an_id: "Its values hardly repeat.",
  empty: "It is empty.",
  one_value: "It has one value.",
  ambiguous_date: "The day or the month could come first.",
  new: "It is new to the pool.",
  other_name: "It held the text in another file.",
};
const LIKELY = { text: "Is it the text?", id: "Is it the id?", label: "Is it the label?" };
const MOST_COLUMNS = 200;

export const hasUse = (columns, use) => columns.some((column) => column.use === use);
const isContent = ({ use }) => use === "text" || use === "image";

function remark({ code, likely, gives_label_away }, columns) {
  if (gives_label_away) return h("small.refusal.reason", "It gives the label away.");
  const text = joined(" ", REASONS[code], !hasUse(columns, likely) && LIKELY[likely]);
  return text && h("small.muted.reason", text);
}

/** Draws into `box`, and keeps the focus. `chosen` has the uses that the service has not confirmed. */
export function drawColumns(box, columns, chosen, onchoose) {
  const focused = box.contains(document.activeElement) && document.activeElement.ariaLabel;
  // In a table, annotators see every column.
  const others = columns.some(isContent)
    ? { shown: "Only shown", unused: "Not used" }
    : { unused: "Not used" };
  const uses = { ...FIELDS, ...FEATURES, ...others };
  const chooser = ({ name, use }) =>
    select(Object.entries(use in uses ? uses : { [use]: words(use), ...uses }), chosen.get(name) ?? use, {
      "aria-label": `Use of ${name}`,
      onchange: ({ target }) => onchoose(name, target.value),
    });
  const titled = [
    ["Column", (column) => [h("bdi", column.name), remark(column, columns)], "wraps"],
    ["Read as", chooser, "number"],
  ];
  fill(
    box,
    columns.length > 0 && table("Columns", titled, columns.slice(0, MOST_COLUMNS)),
    columns.length > MOST_COLUMNS && h("p.muted", `And ${count(columns.length - MOST_COLUMNS)} more.`),
  );
  [...box.querySelectorAll("select")].find((one) => one.ariaLabel === focused)?.focus();
}

export function learnsFrom(columns) {
  const read = columns.filter((column) => isContent(column) || column.use in FEATURES);
  const what =
    read.length > 3 ? counted(read.length, "column") : read.map(({ name }) => `“${name}”`).join(", ");
  return what ? h("p.muted", `The model learns from ${what}.`) : null;
}
