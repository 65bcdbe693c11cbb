// The pool's stored description of its columns, which can be corrected at any time.

import { get, patch, poolPath, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { form } from "../core/forms.js";
import { ask } from "../core/question.js";
import { card, notice } from "../core/widgets.js";
import { drawColumns, FIELDS, hasUse, learnsFrom } from "./column_table.js";
import { consentToEndMachineLabels } from "./consent.js";

const listed = (cells) => cells.map((cell) => `“${cell}”`).join(", ");

/** Labels such as -1 may be classes, or stand for no label. Resolves to the query that says which. */
export async function askAboutPlaceholders(name, cells) {
  const meansNone = await ask(`What is ${listed(cells)}?`, "The column of labels has such cells.", [
    [true, "No label"],
    [false, cells.length > 1 ? "Classes" : "A class"],
  ]);
  if (meansNone) return { unlabelled: cells.join(",") };
  const { classes, open_classes } = await get(poolPath(name));
  await patch(poolPath(name), { classes: [...new Set([...classes, ...cells])], open_classes });
  return {};
}

async function agreedQuery(name, change, query = {}) {
  try {
    const { labels_differing: differing } = await change({ ...query, dry_run: true });
    if (!differing) return query;
    const text = "The column has another label than the pool for them.";
    const correct_labels = await ask(`Change the labels of ${counted(differing, "item")}?`, text, [
      [true, "Take the column's"],
      [false, "Keep the pool's"],
    ]);
    return { ...query, correct_labels };
  } catch (error) {
    if (!error.problem?.placeholders) throw error;
    return agreedQuery(name, change, await askAboutPlaceholders(name, error.problem.placeholders));
  }
}

export function columnsCard(pool, described) {
  const [chosen, box, status] = [new Map(), h("div"), h("div.flow.tight")];
  const path = `${poolPath(pool.name)}/columns`;
  const change = (query) =>
    patch(withQuery(path, query), { uses: Object.fromEntries(chosen) }, { patient: true });

  function draw(columns) {
    drawColumns(box, columns, chosen, (name, use) => {
      // A further column of text follows those that the text has.
      chosen.delete(name);
      chosen.set(name, use);
    });
    fill(
      status,
      learnsFrom(columns),
      columns.some((column) => column.gives_label_away) &&
        notice("warn", "A feature that gives the label away makes the model look better than it is."),
    );
  }

  async function save() {
    if (!chosen.size) return "Nothing has changed.";
    const query = await agreedQuery(pool.name, change);
    // In a table, annotators see a column whether it is a feature or not.
    const rewrites = hasUse(described, "text") || [...chosen.values()].some((use) => use in FIELDS);
    if (rewrites) await consentToEndMachineLabels(pool.name, "Changing what the items hold");
    const { columns, labels_applied } = await change(query);
    chosen.clear();
    draw(columns);
    return labels_applied ? `Saved, with ${counted(labels_applied, "label")}.` : "Saved.";
  }

  draw(described);
  return card(
    "Columns",
    "Later files are read in this way. After a change the model is trained again, and the labels stay",
    form("Save the columns", save, box, status),
  );
}
