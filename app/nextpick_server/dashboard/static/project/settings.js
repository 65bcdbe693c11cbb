// A pool's goal, classes and settings.

import { patch, poolPath, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { field, form, loaded, numberIn, numberInput, percentInput, shareIn } from "../core/forms.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { card, toggle } from "../core/widgets.js";
import { poolFrame } from "../pools/frame.js";
import { classesEditor } from "./classes.js";
import { goalEditor } from "./goal.js";
import { strategyEditor, withStrategies } from "./strategy.js";

/** A setting is its name, its element, and a function that reads it. */
function whole(pool, name, label, hint) {
  const input = numberInput(pool[name], {
    min: 1,
    step: name === "lease_seconds" ? "any" : 1,
    required: true,
  });
  return [name, field(label, input, hint), () => numberIn(input)];
}

function share(pool, name, label, max, hint) {
  const input = percentInput(pool[name], { min: 0, max, required: true });
  return [name, field(label, input, hint), () => shareIn(input)];
}

function guidelines(pool) {
  const text = h("textarea.wide", { dir: "auto" }, pool.guidelines);
  const hint = "They stand beside each item that is labelled";
  return ["guidelines", field("Guidelines", text, hint), () => text.value];
}

function flag(pool, name, label) {
  const box = toggle(label, pool[name]);
  return [name, box, () => box.control.checked];
}

function settingsForms([pool, strategies]) {
  const path = poolPath(pool.name);
  const task = taskOf(pool);

  /** Sends only what was changed here, and so keeps what someone else has changed meanwhile. */
  async function save(values) {
    const changed = Object.entries(values).filter(
      ([name, value]) =>
        JSON.stringify(value) !== JSON.stringify(pool[name]) ||
        (name === "params" && values.strategy !== pool.strategy),
    );
    await patch(path, Object.fromEntries(changed), { patient: true });
    Object.assign(pool, values);
    return "Saved.";
  }

  function section(title, hint, settings, editor) {
    const shown = settings.filter(Boolean);
    const values = () => ({
      ...editor?.value(),
      ...Object.fromEntries(shown.map(([name, , read]) => [name, read()])),
    });
    const fields = h(
      "div.fields",
      shown.map(([, element]) => element),
    );
    return card(
      title,
      hint,
      form("Save", () => save(values()), editor?.element, fields),
    );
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
    section("Annotators", null, [
      guidelines(pool),
      whole(
        pool,
        "labels_per_item",
        "Labels for each item",
        "With more than one, disagreements go to Review",
      ),
      whole(pool, "max_skips", "Skips that retire an item"),
      whole(pool, "lease_seconds", "Seconds to hold an item", "Then it goes to someone else"),
      classes && flag(pool, "open_classes", "Annotators may add classes"),
    ]),
    task.hasModel &&
      section("Measuring", null, [
        share(
          pool,
          "holdout_share",
          "Holdout, in % of the queue",
          50,
          "Random items that only measure accuracy. The goal “A model” has its own",
        ),
        task.hasControl &&
          share(
            pool,
            "control_share",
            "Control, in % of the queue",
            40,
            "Random items that show how many labels the queue saves",
          ),
      ]),
    section(
      "Picking",
      null,
      [
        whole(pool, "batch_size", "Items in each ranking"),
        flag(pool, "auto_select", "Rank again as labels come in"),
      ],
      strategyEditor(pool, strategies),
    ),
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
