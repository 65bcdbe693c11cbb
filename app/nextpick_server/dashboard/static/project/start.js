// The way into a project: a new pool, its items, then its classes and goal.

import { get, patch, poolPath, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, joined } from "../core/format.js";
import { field, form, select } from "../core/forms.js";
import { poolLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { offeredTasks, taskOf, trainsModel } from "../core/tasks.js";
import { card, heading, notice, toggle } from "../core/widgets.js";
import { poolFrame, withSample } from "../pools/frame.js";
import { classesEditor } from "./classes.js";
import { fileForm } from "./columns.js";
import { dropZone } from "./files.js";
import { goalEditor } from "./goal.js";
import { imagesForm } from "./images.js";
import { columnsCard } from "./pool_columns.js";

const STEPS = ["Choose the data", "Check it", "Classes and goal"];
const DEFAULT_BATCH = 100;

/** What one step leaves for the next, by pool. A file cannot go through the address. */
const [chosen, remarks] = [new Map(), new Map()];

function taken(left, name) {
  const value = left.get(name);
  left.delete(name);
  return value;
}

function steps(current) {
  const step = (text, index) => h("li", { "aria-current": index === current && "step" }, text);
  return h("ol.steps", STEPS.map(step));
}

const taskField = (control) =>
  field("What does each item get?", control, "A file of spans or boxes sets this by itself");
const taskSettings = (task) => ({ task, box_unit: taskOf({ task }).boxUnit });

function nameFrom(fileName) {
  const stem = fileName
    .replace(/(\.[a-z]\w{1,6}){1,2}$/i, "")
    .normalize("NFKD")
    .replaceAll(/\p{M}/gu, "");
  return (
    stem
      .toLowerCase()
      .replaceAll(/[^a-z0-9]+/g, "-")
      .slice(0, 40)
      .replaceAll(/^-|-$/g, "") || "project"
  );
}

export function newProjectForm() {
  const name = h("input", {
    required: true,
    maxlength: 64,
    pattern: "[A-Za-z0-9][\\w.\\-]*",
    autocapitalize: "off",
  });
  const task = select(offeredTasks());
  let source, suggested;

  function onchosen(found) {
    source = found;
    if (!name.value || name.value === suggested) name.value = suggested = nameFrom(found.name);
  }

  async function create() {
    if (!source) throw new Error("Choose a file or images first.");
    const path = poolPath(name.value);
    const existing = await get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (existing?.version)
      throw new Error(`There is a pool named ${name.value} already. Choose another name.`);
    await send("PUT", path, taskSettings(task.value));
    chosen.set(name.value, source);
    location.hash = poolLink(name.value, "items");
  }

  return h(
    "div.flow.narrow",
    steps(0),
    card(
      "Start with what you want labelled",
      "Labels that you have already may come along",
      form(
        "Continue",
        create,
        dropZone(onchosen),
        h("div.fields", field("Name of the pool", name, "Letters, digits and dashes"), taskField(task)),
      ),
    ),
  );
}

export const newProjectPage = () => [heading("New pool"), newProjectForm()];

function itemsForm(pool, columns, signal) {
  const [preview, isFirst] = [h("div"), !pool.version];
  let [source, reading] = [taken(chosen, pool.name), new AbortController()];

  function onadded({ added, updated, labels_applied, labels_differing, warnings }) {
    const summary = joined(
      ", ",
      `Added ${counted(added, "item")}`,
      updated > 0 && `updated ${count(updated)} that the pool had`,
      labels_applied > 0 && `took ${counted(labels_applied, "label")}`,
      labels_differing > 0 && `kept the pool's label for ${count(labels_differing)}`,
    );
    remarks.set(pool.name, [notice("good", `${summary}.`), warnings.map((text) => notice("warn", text))]);
    if (isFirst) location.hash = poolLink(pool.name, "setup");
    else dispatchEvent(new HashChangeEvent("hashchange"));
  }

  function read(found) {
    source = found;
    reading.abort();
    reading = new AbortController();
    const reader = source?.images ? imagesForm : fileForm;
    const stored = () => columns.some(({ code }) => code !== "by_name") && columnsCard(pool, columns);
    fill(
      preview,
      source ? reader(pool, source, AbortSignal.any([signal, reading.signal]), onadded) : stored(),
    );
  }

  async function changeTask({ target }) {
    try {
      pool = await patch(poolPath(pool.name), taskSettings(target.value));
      read(source);
    } catch (error) {
      target.value = pool.task;
      fill(preview, notice("bad", error.message));
    }
  }

  read(source);
  const task = select([...new Map([[pool.task, pool.task], ...offeredTasks()])], pool.task, {
    onchange: changeTask,
  });
  return h(
    "div.flow.narrow",
    isFirst && steps(source ? 1 : 0),
    taken(remarks, pool.name),
    card(
      "Add items",
      !isFirst && `The pool has ${count(pool.counts.items)}`,
      h("div.flow", dropZone(read, source), isFirst && h("div.fields", taskField(task))),
    ),
    preview,
  );
}

export function itemsPage({ signal, name }) {
  return [
    poolFrame(name, "Add items"),
    loaded(
      () => Promise.all([get(poolPath(name)), get(`${poolPath(name)}/columns`)]),
      ([pool, { data }]) => itemsForm(pool, data, signal),
    ),
  ];
}

/** With no classes at all, annotators name them as they go. */
function whyTooFew(names, goal) {
  if (!goal || names.length > 1 || (!names.length && goal.kind !== "find")) return null;
  return goal.kind === "find"
    ? "Name a second class for all the other items, such as “other”."
    : "Name a second class, or none and add them as you label.";
}

function classesCard(pool, editor, open) {
  const groups = h("a", { href: poolLink(pool.name, "groups") }, "Find the classes in groups");
  const help =
    !pool.classes.length && taskOf(pool).namesGroups && h("p", "Not sure which there are? ", groups, ".");
  const hint = "You can change them later, or name none now and add them as you label";
  return card("Classes", hint, h("div.flow.tight", editor.element, open, help));
}

function setupForm({ pool, sample }) {
  const added = taken(remarks, pool.name);
  // A pool without declared classes is open, which is nobody's choice if it was only just made.
  const open = toggle("Annotators may add classes", pool.open_classes && !added);
  const classes = taskOf(pool).hasClasses && classesEditor(pool, { brief: true });
  const goal =
    trainsModel(pool) &&
    goalEditor(pool, pool.goal ?? { kind: "model" }, classes.names, {
      inWords: Boolean(pool.embedding && sample[0]?.data?.text),
    });
  if (goal && classes) classes.element.addEventListener("input", goal.refresh);
  async function start() {
    const refusal = taskOf(pool).isOneClass && whyTooFew(classes.names(), goal.value());
    if (refusal) throw new Error(refusal);
    if (goal) await goal.consent();
    const saved = classes ? await classes.save() : pool;
    await patch(poolPath(pool.name), {
      open_classes: classes ? open.control.checked || !saved.classes.length : undefined,
      batch_size: added && pool.batch_size === DEFAULT_BATCH ? taskOf(pool).batchSize : undefined,
      ...(goal && { goal: goal.value(), class_descriptions: goal.descriptions(saved) }),
    });
    location.hash = poolLink(pool.name);
  }
  return h(
    "div.flow.narrow",
    steps(2),
    added,
    form(
      "Start",
      start,
      classes
        ? classesCard(pool, classes, open)
        : h("p.muted", "Each item gets a number, so there are no classes to name."),
      goal && card("What do you want in the end?", null, goal.element),
    ),
  );
}

export const setupPage = ({ name }) => [poolFrame(name), loaded(() => withSample(name), setupForm)];
