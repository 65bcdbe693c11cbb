// Adds, renames, describes, merges and removes classes.

import { get, patch, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { field, linesIn } from "../core/forms.js";
import { button } from "../core/widgets.js";

const MOST_NAMED = 12;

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
    const named = pool.classes.slice(0, MOST_NAMED).join(", ") + (rows.length > MOST_NAMED ? ", …" : "");
    const summary = h("p", h("strong", counted(rows.length, "class", "classes")), ": ", h("bdi", named));
    fill(list, brief ? summary : rows.map((row) => row.element));
    list.hidden = !rows.length;
  }

  const kept = () => rows.filter((row) => !row.name.disabled);
  const names = () => [...new Set([...kept().map((row) => row.renamed()), ...linesIn(added)])];

  /** Each step starts from the pool as it is now, since an annotator may have added a class. */
  async function save() {
    const merged = [...Map.groupBy(kept(), (row) => row.renamed()).values()].find((same) => same.length > 1);
    if (
      merged &&
      !confirm(`Merge ${merged.map((row) => row.old).join(" and ")}? Their labels cannot be parted again.`)
    ) {
      throw new Error("Nothing was changed.");
    }
    let latest = await get(path);
    const gone = rows.filter((row) => row.name.disabled).map((row) => row.old);
    if (gone.length) {
      const classes = latest.classes.filter((name) => !gone.includes(name));
      latest = await patch(path, { classes, open_classes: latest.open_classes }).catch((error) => {
        throw new Error(
          error.message.replace(
            /Rename or merge it with POST .*/,
            "Keep it, or give it another class's name.",
          ),
        );
      });
    }
    const rename = kept()
      .filter((row) => row.renamed() !== row.old)
      .map((row) => [row.old, row.renamed()]);
    const add = [...new Set(linesIn(added))].filter((name) => !latest.classes.includes(name));
    if (rename.length || add.length)
      latest = await post(`${path}/classes`, { rename: Object.fromEntries(rename), add }, { patient: true });
    const reworded = kept().filter((row) => row.meaning.value !== row.described);
    if (reworded.length) {
      const all = {
        ...latest.class_descriptions,
        ...Object.fromEntries(reworded.map((row) => [row.renamed(), row.meaning.value.trim()])),
      };
      latest = await patch(path, {
        class_descriptions: Object.fromEntries(Object.entries(all).filter(([, text]) => text)),
      });
    }
    [pool, added.value] = [latest, ""];
    draw();
    return latest;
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
