// Adds, renames, describes, merges and removes classes.

import { poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted, firstFew } from "../core/format.js";
import { field, linesIn } from "../core/forms.js";
import { askFirst } from "../core/question.js";
import { button } from "../core/widgets.js";
import { consentToEndMachineLabels } from "./consent.js";

const MOST_NAMED = 12;
const [LONGEST_NAME, LONGEST_MEANING] = [200, 2000];

function explain(error) {
  if (error.code !== "class_in_use") throw error;
  throw new Error(`Labels use “${error.problem.class}”. Keep it, or give it another class's name.`);
}

/** A `brief` one only adds classes. */
export function classesEditor(pool, { brief = false } = {}) {
  const path = poolPath(pool.name);
  const list = h("div.class-rows.scrolls");
  const added = h("textarea", { rows: pool.classes.length ? 2 : 5 });
  let rows;

  function rowOf(old) {
    const described = Object.hasOwn(pool.class_descriptions, old) ? pool.class_descriptions[old] : "";
    const name = h("input", { value: old, required: true, dir: "auto", "aria-label": `Name of ${old}` });
    const meaning = h("input", {
      value: described,
      maxlength: LONGEST_MEANING,
      dir: "auto",
      placeholder: "What it means",
      "aria-label": `Meaning of ${old}`,
    });
    const remove = button("Remove", () => {
      name.disabled = meaning.disabled = !name.disabled;
      fill(remove, name.disabled ? "Keep" : "Remove");
    });
    const renamed = () => (name.value === old ? old : name.value.trim());
    return { old, described, name, meaning, renamed, element: h("div.class-row", name, meaning, remove) };
  }

  function draw() {
    rows = pool.classes.map(rowOf);
    const named = firstFew(pool.classes, MOST_NAMED);
    const summary = h("p", h("strong", counted(rows.length, "class")), ": ", h("bdi", named));
    fill(list, brief ? summary : rows.map((row) => row.element));
    list.hidden = !rows.length;
  }

  const kept = () => rows.filter((row) => !row.name.disabled);
  const names = () => [...new Set([...kept().map((row) => row.renamed()), ...linesIn(added)])];

  async function consent({ add, remove }) {
    const merged = [...Map.groupBy(kept(), (row) => row.renamed()).values()].filter(
      (same) => same.length > 1,
    );
    const listed = merged.map((same) => same.map((row) => `“${row.old}”`).join(" and ")).join("; ");
    if (merged.length) await askFirst(`Merge ${listed}?`, "Their labels cannot be parted again.", "Merge");
    if (merged.length || add.length || remove.length) {
      await consentToEndMachineLabels(pool.name, "Adding, removing or merging classes");
    }
  }

  /** Sends only what was changed, in one request: an annotator may have added a class, and a refusal leaves all as it was. */
  async function save() {
    const unfit = names().find((name) => !name || [...name].length > LONGEST_NAME);
    if (unfit !== undefined) throw new Error(`A class's name needs 1 to ${LONGEST_NAME} characters.`);
    const moved = kept().filter((row) => row.renamed() !== row.old);
    const redescribed = kept().filter((row) => row.meaning.value !== row.described);
    const changes = {
      add: names().filter((name) => !kept().some((row) => row.renamed() === name)),
      remove: rows.filter((row) => row.name.disabled).map((row) => row.old),
      rename: Object.fromEntries(moved.map((row) => [row.old, row.renamed()])),
      descriptions: Object.fromEntries(redescribed.map((row) => [row.renamed(), row.meaning.value.trim()])),
    };
    if (Object.values(changes).every((part) => !Object.keys(part).length)) return pool;
    await consent(changes);
    pool = await post(`${path}/classes`, changes, { patient: true }).catch(explain);
    added.value = "";
    draw();
    return pool;
  }

  draw();
  const hint =
    "One on each line. For texts, names that say what they mean help the model before the first label.";
  return {
    names,
    save,
    element: h(
      "div.flow.tight",
      list,
      field(pool.classes.length ? "More classes" : "Names of the classes", added, hint),
    ),
  };
}
