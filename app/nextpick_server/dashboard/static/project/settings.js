// A pool's goal, classes and settings.

import { patch, poolPath, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { field, form, numberIn, numberInput, percentInput, shareIn } from "../core/forms.js";
import { same } from "../core/label.js";
import { loaded } from "../core/live.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { card, toggle } from "../core/widgets.js";
import { poolFrame } from "../pools/frame.js";
import { classesEditor } from "./classes.js";
import { goalEditor } from "./goal.js";
import { strategyEditor, withStrategies } from "./strategy.js";

/** Each kind of setting gives its element, and a function that reads it. */
function number(value, { label, hint, step = 1 }) {
  const input = numberInput(value, { min: 1, step, required: true });
  return [field(label, input, hint), () => numberIn(input)];
}

function share(value, { label, hint, max }) {
  const input = percentInput(value, { min: 0, max, required: true });
  return [field(label, input, hint), () => shareIn(input)];
}

function prose(value, { label, hint }) {
  const text = h("textarea.wide", { dir: "auto" }, value);
  return [field(label, text, hint), () => text.value];
}

function flag(value, { label }) {
  const box = toggle(label, value);
  return [box, () => box.control.checked];
}

const SETTINGS = {
  guidelines: { kind: prose, label: "Guidelines", hint: "They stand beside each item that is labelled" },
  labels_per_item: {
    kind: number,
    label: "Labels for each item",
    hint: "With more than one, disagreements go to Review",
  },
  max_skips: { kind: number, label: "Skips that retire an item" },
  lease_seconds: {
    kind: number,
    label: "Seconds to hold an item",
    hint: "Then it goes to someone else",
    step: "any",
  },
  open_classes: { kind: flag, label: "Annotators may add classes" },
  holdout_share: {
    kind: share,
    label: "Holdout, in % of the queue",
    hint: "Random items that only measure accuracy. The goal “A model” has its own",
    max: 50,
  },
  control_share: {
    kind: share,
    label: "Control, in % of the queue",
    hint: "Random items that show how many labels the queue saves",
    max: 40,
  },
  batch_size: { kind: number, label: "Items in each ranking" },
  auto_select: { kind: flag, label: "Rank again as labels come in" },
};

function settingsForms([pool, strategies]) {
  const path = poolPath(pool.name);
  const task = taskOf(pool);

  /** Sends only what was changed here, and so keeps what someone else has changed meanwhile. */
  async function save(values) {
    const changed = Object.entries(values).filter(
      ([name, value]) => !same(value, pool[name]) || (name === "params" && values.strategy !== pool.strategy),
    );
    await patch(path, Object.fromEntries(changed), { patient: true });
    Object.assign(pool, values);
    return "Saved.";
  }

  function section(title, names, editor) {
    const [fields, readers] = [h("div.fields"), []];
    for (const name of names.filter(Boolean)) {
      const [element, read] = SETTINGS[name].kind(pool[name], SETTINGS[name]);
      fields.append(element);
      readers.push(() => [name, read()]);
    }
    const saveAll = () => save({ ...editor?.value(), ...Object.fromEntries(readers.map((read) => read())) });
    return card(title, null, form("Save", saveAll, editor?.element, fields));
  }

  const classes = task.hasClasses && classesEditor(pool);
  const goal = task.goals.length > 0 && goalEditor(pool, pool.goal, () => pool.classes);
  async function saveGoal() {
    await goal.consent();
    return save({ goal: goal.value() });
  }
  async function saveClasses() {
    pool.classes = (await classes.save()).classes;
    if (goal) goal.refresh();
    return "Saved.";
  }

  return h(
    "div.flow.narrow",
    goal && card("Goal", null, form("Save", saveGoal, goal.element)),
    classes &&
      card("Classes", "To merge two, give them one name", form("Save", saveClasses, classes.element)),
    section("Annotators", [
      "guidelines",
      "labels_per_item",
      "max_skips",
      "lease_seconds",
      classes && "open_classes",
    ]),
    task.hasModel && section("Measuring", ["holdout_share", task.isOneClass && "control_share"]),
    section("Picking", ["batch_size", "auto_select"], strategyEditor(pool, strategies)),
    may("admin") && deletion(pool),
  );
}

function deletion({ name, counts }) {
  const typed = h("input", { autocapitalize: "off", autocomplete: "off" });
  async function remove() {
    if (typed.value !== name) throw new Error(`Type ${name} to delete it.`);
    await send("DELETE", poolPath(name), undefined, { patient: true });
    location.hash = "#/";
  }
  const hint = `With its ${counted(counts.items, "item")}, labels and models, for good`;
  const body = form("Delete the pool", remove, h("div.fields", field("Type the pool's name", typed)));
  body.querySelector("button").className = "danger";
  return card("Delete", hint, body);
}

export const settingsPage = ({ name }) => [
  poolFrame(name, "Settings"),
  loaded(withStrategies(name), settingsForms),
];
