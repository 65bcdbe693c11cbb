// Shows how the service reads a file, by a dry run, and lets the user correct that.

import { poolPath, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, joined, percent, words } from "../core/format.js";
import { disclosure, field, form } from "../core/forms.js";
import { sendFile } from "../core/transfer.js";
import { action, button, card, loading, notice, toggle } from "../core/widgets.js";
import { drawColumns, FIELDS, hasUse, learnsFrom } from "./column_table.js";
import { consentToUpload } from "./consent.js";
import { askAboutPlaceholders } from "./pool_columns.js";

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
// With another of these the file has other columns.
const OF_THE_HEADER = ["header_row", "delimiter", "encoding", "sheet", "format"];
// For a file that is refused before its columns are known.
const COLUMN_OPTIONS = Object.keys(FIELDS).map((use) => [
  `${use}_column`,
  `${words(use)} column`,
  "Its name",
]);
// What becomes of changed items is asked when they are added.
const PREVIEW = { dry_run: true, changed: "keep_labels" };
// The table of columns, or a choice below it, says these.
const SHOWN_OTHERWISE = ["labels_differ", "unread_text", "likely_id"];

function queryOf(corrections) {
  const [query, types] = [{}, []];
  for (const [name, use] of corrections) {
    const option = `${use}_column`;
    if (use in FIELDS) query[option] = option in query ? `${query[option]},${name}` : name;
    else types.push(`${name}:${TYPE_NAMES[use] ?? use}`);
  }
  return { ...query, column_types: types.join(",") || null };
}

function outcome({ added, updated, labels_applied }) {
  return joined(
    " · ",
    counted(added, "new item"),
    updated > 0 && `${count(updated)} that the pool has already`,
    labels_applied ? counted(labels_applied, "label") : updated ? "no new labels" : "no labels",
  );
}

export function fileForm(pool, { file }, signal, onadded) {
  const [corrections, typed] = [new Map(), {}];
  const [status, columnsBox] = [h("div.flow.tight", { "aria-live": "polite" }), h("div")];
  let [columns, attempt, overlaps, correcting] = [[], new AbortController(), false, null];
  const asNew = { id_prefix: `upload-${pool.version + 1}-` };

  function upload(more, ownSignal, doing) {
    const query = { ...typed, ...queryOf(corrections), filename: file.name, ...more };
    const onprogress = (share) => fill(status, loading(share < 1 ? `Sending ${percent(share)}` : doing));
    onprogress(0);
    const path = withQuery(`${poolPath(pool.name)}/snapshots`, query);
    return sendFile("POST", path, file, { type: "application/octet-stream", signal: ownSignal, onprogress });
  }

  function correct(name, use) {
    // The text stays as it is shown, whatever else is corrected.
    for (const column of columns) {
      if (column.use === "text" && !corrections.has(column.name)) corrections.set(column.name, "text");
    }
    for (const [other, its] of corrections) {
      if (its === use && use in FIELDS && use !== "text") corrections.delete(other);
    }
    corrections.delete(name);
    corrections.set(name, use);
    check();
  }

  function readWith(query) {
    Object.assign(typed, query);
    check();
  }

  function remedies({ code, problem }) {
    if (problem?.placeholders) {
      return action("Say what it means", async () =>
        readWith(await askAboutPlaceholders(pool.name, problem.placeholders)),
      );
    }
    return (
      code === "ids_needed" &&
      h(
        "div.actions",
        button("They are new items", () => readWith(asNew)),
        button("They are the pool's items, in order", () => readWith({ number_rows: true })),
      )
    );
  }

  async function check() {
    attempt.abort();
    const own = (attempt = new AbortController());
    submit.disabled = true;
    try {
      const found = await upload(PREVIEW, AbortSignal.any([signal, own.signal]), "Reading the file…");
      const differing = found.labels_differing;
      columns = found.columns;
      // The service finds a row without an id by its cells, so it replaces nothing.
      overlaps = found.updated > 0 && (!columns.length || hasUse(columns, "id") || "number_rows" in typed);
      correcting =
        differing > 0 &&
        toggle(`Take the file's label for the ${counted(differing, "item")} where it differs`);
      drawColumns(columnsBox, columns, corrections, correct);
      fill(
        status,
        h("p", h("strong", outcome(found))),
        learnsFrom(columns),
        found.notices
          .filter(({ code }) => !SHOWN_OTHERWISE.includes(code))
          .map(({ message }) => notice("warn", message)),
        correcting && notice("warn", "The file has other labels than the pool.", correcting),
      );
      submit.disabled = false;
    } catch (error) {
      if (own.signal.aborted) return;
      const offered = remedies(error);
      fill(status, h("div", { role: "alert" }, notice("bad", error.message)), offered);
      more.open ||= !offered && (!columns.length || error.code === "ambiguous_file");
    }
  }

  function option([name, label, hint]) {
    function onchange({ target }) {
      if (OF_THE_HEADER.includes(name)) corrections.clear();
      readWith({ [name]: target.value || null });
    }
    return field(label, h("input", { onchange, autocapitalize: "off" }), hint);
  }

  async function add() {
    const shown = [...status.childNodes];
    try {
      const labels = { correct_labels: Boolean(correcting && correcting.control.checked) };
      const dryRun = (query) => upload({ ...query, dry_run: true }, signal, "Comparing the items…");
      // Whoever takes the file's labels has said that its items are the pool's.
      const compared = (query) =>
        dryRun(query).then((found) => (labels.correct_labels ? { ...found, updated: 0 } : found));
      const query = overlaps
        ? await consentToUpload(compared, [[asNew, "Add as new items"]])
        : { check_unlabelled: true };
      // Its warnings were read in the dry run.
      onadded({ ...(await upload({ ...query, ...labels }, signal, "Adding the items…")), warnings: [] });
    } catch (error) {
      fill(status, shown);
      throw error;
    }
  }

  const more = disclosure(
    "More ways to read the file",
    h("div.fields", [...COLUMN_OPTIONS, ...OPTIONS].map(option)),
  );
  const body = form("Add the items", add, columnsBox, status, more);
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
