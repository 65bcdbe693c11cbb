// Shows how the service reads a file, by a dry run, and lets the user correct that.

import { poolPath, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, percent, words } from "../core/format.js";
import { disclosure, field, form, select } from "../core/forms.js";
import { lasting } from "../core/storage.js";
import { sendFile } from "../core/transfer.js";
import { card, loading, notice, table, toggle } from "../core/widgets.js";
import { consentToUpload } from "./consent.js";

const FIELDS = { text: "The text to label", label: "Its label", id: "Its id" };
const TYPES = {
  number: "Feature: number",
  category: "Feature: category",
  boolean: "Feature: yes or no",
  date: "Feature: date",
  date_dmy: "Feature: date, day first",
  date_mdy: "Feature: date, month first",
  words: "Feature: words",
  unused: "Not used",
};
const TYPE_NAMES = { words: "text", unused: "ignore" };
const OPTIONS = [
  ["header_row", "Header row", "Counted from 1. With 0 there is none"],
  ["delimiter", "Delimiter", "One character, or tab"],
  ["encoding", "Encoding", "Such as cp1252"],
  ["decimal", "Decimal mark", "A point or a comma"],
  ["sheet", "Sheet", "Of an Excel file"],
  ["unlabelled", "Unlabelled", "Labels that mean none, such as -1"],
  ["quote", "Quote", "One character, or none"],
  ["format", "Format", "If the file's name does not tell it"],
];
// For a file that is refused before its columns are known.
const COLUMN_OPTIONS = Object.keys(FIELDS).map((use) => [
  `${use}_column`,
  `${words(use)} column`,
  "Its name",
]);
const CONTENT = ["text", "image", "data"];
// What becomes of changed items is asked when they are added.
const PREVIEW = { dry_run: true, changed: "keep_labels" };
const MOST_COLUMNS = 200;

function queryOf(corrections) {
  const [query, types] = [{}, []];
  for (const [name, use] of corrections) {
    if (use in FIELDS) query[`${use}_column`] = name;
    else types.push(`${name}:${TYPE_NAMES[use] ?? use}`);
  }
  return { ...query, column_types: types.join(",") || null };
}

function outcome({ added, updated, labels_applied }) {
  return [
    counted(added, "new item"),
    updated > 0 && `${count(updated)} that the pool has already`,
    labels_applied ? counted(labels_applied, "label") : "no labels",
  ]
    .filter(Boolean)
    .join(" · ");
}

const hasUse = (columns, use) => columns.some((column) => column.use === use);

/** Columns that the service left unused, and that are likely to hold the text or the id. */
function likelyFields(columns) {
  const isTable = columns.filter(({ use }) => use === "number").length > 2;
  const first = (use) => {
    const found = !hasUse(columns, use) && columns.find(({ likely }) => likely === use);
    return found && [found.name, use];
  };
  return [!isTable && first("text"), first("id")].filter(Boolean);
}

function learnsFrom(columns) {
  const read = columns.filter(
    ({ use }) => use !== "unused" && (use in TYPES || ["text", "image"].includes(use)),
  );
  const what =
    read.length > 3 ? counted(read.length, "column") : read.map(({ name }) => `“${name}”`).join(", ");
  return what && h("p.muted", `The model learns from ${what}.`);
}

export function fileForm(pool, { file }, signal, onadded) {
  const [corrections, typed] = [new Map(), {}];
  // A pool's next file most likely has the same columns.
  const memory = `columns.${pool.name}.${pool.created_at}`;
  const [status, columnsBox, apartBox] = [h("div.flow.tight", { "aria-live": "polite" }), h("div"), h("div")];
  let [columns, attempt, checked, apart] = [[], new AbortController(), false, undefined];

  // Rows that are numbered from 0 again would take the places of the first file's.
  const asNew = { id_prefix: `upload-${pool.version + 1}-` };
  let overlaps = false;

  function upload(more, ownSignal, doing) {
    const query = {
      ...typed,
      ...queryOf(corrections),
      filename: file.name,
      number_rows: true,
      ...(apart && asNew),
      ...more,
    };
    const onprogress = (share) => fill(status, loading(share < 1 ? `Sending ${percent(share)}` : doing));
    onprogress(0);
    const path = withQuery(`${poolPath(pool.name)}/snapshots`, query);
    return sendFile("POST", path, file, { type: "application/octet-stream", signal: ownSignal, onprogress });
  }

  function correct(name, use) {
    for (const [other, its] of corrections) if (its === use && use in FIELDS) corrections.delete(other);
    // Choosing again what the file says by itself takes the correction back.
    if (use === "unused" && corrections.get(name) in FIELDS) corrections.delete(name);
    else corrections.set(name, use);
    check();
  }

  function drawColumns() {
    const focused = columnsBox.contains(document.activeElement) && document.activeElement.ariaLabel;
    const uses = { ...FIELDS, ...TYPES };
    const chooser = ({ name, use }) =>
      select(
        Object.entries(use in uses ? uses : { [use]: words(use), ...uses }),
        corrections.get(name) ?? use,
        {
          "aria-label": `Use of ${name}`,
          onchange: ({ target }) => correct(name, target.value),
        },
      );
    const titled = [
      [
        "Column",
        ({ name, reason }) => [h("bdi", name), reason && h("small.muted.reason", `It ${reason}`)],
        "wraps",
      ],
      ["Read as", chooser, "number"],
    ];
    fill(
      columnsBox,
      columns.length > 0 && table("Columns", titled, columns.slice(0, MOST_COLUMNS)),
      columns.length > MOST_COLUMNS && h("p.muted", `And ${count(columns.length - MOST_COLUMNS)} more.`),
    );
    [...columnsBox.querySelectorAll("select")].find((one) => one.ariaLabel === focused)?.focus();
  }

  /** Makes the choices that nearly everyone would. True if the file must be read again. */
  function guess({ updated }) {
    if (!checked) {
      const earlier = (lasting.get(memory) ?? []).filter(([name]) =>
        columns.some((one) => one.name === name),
      );
      for (const [name, use] of earlier.length ? earlier : likelyFields(columns)) corrections.set(name, use);
      checked = true;
      if (corrections.size) return true;
    }
    if (!updated || apart !== undefined) return false;
    const numbered = columns.length ? !hasUse(columns, "id") : /\.txt(\.gz)?$/i.test(file.name);
    const choose = (value) => {
      apart = value;
      check();
    };
    fill(apartBox, toggle("Add all rows as new items, also those whose ids the pool has", numbered, choose));
    return (apart = numbered);
  }

  async function check() {
    attempt.abort();
    const own = (attempt = new AbortController());
    submit.disabled = true;
    try {
      const found = await upload(PREVIEW, AbortSignal.any([signal, own.signal]), "Reading the file…");
      [columns, overlaps] = [found.columns, found.updated > 0];
      if (guess(found)) return check();
      drawColumns();
      const blank = columns.length > 0 && !CONTENT.some((use) => hasUse(columns, use));
      if (pool.embedding && found.added && blank) throw new Error("Choose the column that holds the text.");
      fill(
        status,
        h("p", h("strong", outcome(found))),
        learnsFrom(columns) || null,
        found.warnings.map((text) => notice("warn", text)),
      );
      submit.disabled = false;
    } catch (error) {
      if (own.signal.aborted) return;
      fill(status, h("div", { role: "alert" }, notice("bad", error.message)));
      more.open ||= !columns.length || error.code === "ambiguous_file";
    }
  }

  function option([name, label, hint]) {
    function onchange({ target }) {
      typed[name] = target.value || null;
      if (!name.endsWith("_column")) corrections.clear();
      check();
    }
    return field(label, h("input", { onchange, autocapitalize: "off" }), hint);
  }

  async function add() {
    try {
      const dryRun = (query) => upload({ ...query, dry_run: true }, signal, "Comparing the items…");
      const query = overlaps
        ? await consentToUpload(dryRun, [[asNew, "Add as new items"]])
        : { check_unlabelled: true };
      // Its warnings were read in the dry run.
      onadded({ ...(await upload(query, signal, "Adding the items…")), warnings: [] });
      if (columns.length)
        lasting.set(
          memory,
          [...corrections].filter(([, use]) => use in FIELDS),
        );
    } catch (error) {
      fill(status);
      throw error;
    }
  }

  const more = disclosure(
    "More ways to read the file",
    h("div.fields", [...COLUMN_OPTIONS, ...OPTIONS].map(option)),
  );
  const body = form("Add the items", add, columnsBox, status, apartBox, more);
  const submit = body.querySelector("button.primary");
  // Enter in an option would add the items as they were read before it.
  more.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    event.target.blur();
  });
  check();
  return card("How the file is read", "Nothing is stored until you add the items", body);
}
