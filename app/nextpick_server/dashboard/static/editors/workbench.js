// An item beside the editor for its pool's task. The labelling page and review both give labels with it.
//
// An editor has its `side` panel, its `keys()`, `draw(label, guess)`, and a `picker` or else `isTyping()`. It calls
// `answer` with a finished label. One that builds a label step by step calls `change` instead, and has a `blank` label
// and a `saveText`; its `read()` may `refuse` to save. One that works `onItem` has `open(item, view)` and takes the
// arrow keys.

import { fill, h, say } from "../core/dom.js";
import { itemView } from "../core/item.js";
import { classesOf, renamed } from "../core/label.js";
import { taskOf } from "../core/tasks.js";
import { button } from "../core/widgets.js";
import { boxEditor } from "./boxes.js";
import { oneClassEditor, severalClassesEditor } from "./classes.js";
import { endsItem, keepsFocus, listen } from "./keys.js";
import { numberEditor } from "./number.js";
import { spanEditor } from "./spans.js";

const EDITORS = {
  class: oneClassEditor,
  classes: severalClassesEditor,
  number: numberEditor,
  spans: spanEditor,
  boxes: boxEditor,
};

export const canEdit = (pool) => taskOf(pool).label in EDITORS;

/** `onBack` and `onForward` move through earlier answers. `otherClasses()` are not known to the pool yet. */
export function workbench(signal, pool, { onAnswer, onEdit, onBack, onForward, onSkip, otherClasses }) {
  const stage = h("div.stage", {
    "aria-live": "polite",
    tabindex: 0,
    role: "group",
    "aria-label": "The item",
  });
  const remark = h("p.remark", { role: "status" });
  const editor = EDITORS[taskOf(pool).label]({
    stage,
    pool: () => pool,
    answer,
    change,
    refuse: (why) => say(remark, why),
  });
  // Such an editor announces its own changes.
  if (editor.onItem) stage.removeAttribute("aria-live");
  const saveButton = editor.saveText && button("Save", () => save(), { class: "primary" });
  const views = new WeakMap();
  let [item, label, guess, edits, warned] = [null, editor.blank, null, [], false];

  /** Its image starts to load. */
  function prepare(one) {
    if (!views.has(one)) views.set(one, itemView(one.data, { frame: editor.frame }));
    return views.get(one);
  }

  function answer(given) {
    const image = stage.querySelector("img");
    if (image && !image.complete && !image.src.startsWith("data:"))
      say(remark, "The image is still loading.");
    else if (item) onAnswer(given);
  }

  /** A change that `continues` the last is undone with it. */
  function change(changed, { continues = false } = {}) {
    if (!item) return;
    if (!continues || !edits.length) edits.push(label);
    label = changed;
    draw();
  }

  function save({ byKey = false } = {}) {
    if (!item) return;
    const warning = byKey && !warned && editor.warning?.(label);
    if (warning) return say(remark, (warned = warning));
    const given = editor.read ? editor.read() : label;
    if (given !== undefined) answer(given);
  }

  function undo() {
    if (!edits.length) return;
    label = edits.pop();
    draw();
  }

  function skip() {
    if (item) onSkip?.();
  }

  function drawClasses(names = new Map()) {
    const added = pool.open_classes ? [...(otherClasses?.() ?? []), ...classesOf(label)] : [];
    editor.picker?.setClasses([...pool.classes, ...added], pool, names);
  }

  function draw() {
    warned = false;
    say(remark, "");
    drawClasses();
    editor.draw(label, guess);
    if (saveButton) say(saveButton, editor.saveText(label));
    if (saveButton) saveButton.disabled = !item;
    onEdit?.();
  }

  /** Starts from the `draft`, or else from the `guess`: a `label`, and whom it is `by`. */
  function show(next, { draft, guess: given } = {}) {
    [item, guess, edits] = [next, given, []];
    label = editor.saveText ? (draft ?? guess?.label ?? editor.blank) : undefined;
    fill(stage, prepare(item));
    stage.scrollTo(0, 0);
    stage.classList.toggle("pictured", item.data?.image != null);
    editor.picker?.nextItem();
    editor.open?.(item, prepare(item));
    draw();
  }

  function showInstead(content) {
    [item, guess, edits, label] = [null, null, [], editor.blank];
    fill(stage, content);
    editor.open?.(null);
    draw();
  }

  function follow(latest) {
    pool = latest;
    const names = pool.renamed;
    [label, edits] = [renamed(label, names), edits.map((one) => renamed(one, names))];
    guess &&= { ...guess, label: renamed(guess.label, names) };
    editor.rename?.(names);
    drawClasses(names);
    if (names.size) draw();
  }

  /** The item between the elements `above` and the `controls`, then the editor, then whatever stands `beside`. */
  function layout(above, controls, beside) {
    const footer = keepsFocus(h("footer", controls, saveButton));
    return h(
      "div.desk",
      { "data-label": taskOf(pool).label },
      h("section.card.work", { "aria-label": "Item" }, above, stage, remark, footer),
      h("section.card", { "aria-label": taskOf(pool).hasClasses ? "Classes" : "Label" }, editor.side),
      beside,
    );
  }

  listen(signal, {
    editor,
    stage,
    commands: {
      undo: () => (edits.length ? undo() : onBack?.()),
      back: onBack,
      forward: onForward,
      skip,
      save: saveButton && (() => save({ byKey: true })),
    },
  });
  return {
    stage,
    layout,
    keys: editor.keys,
    onItem: editor.onItem,
    endsItem: (event) => endsItem(editor, event),
    /** The label so far, if it has been worked on. */
    draft: () => (edits.length ? label : undefined),
    hasEdits: () => edits.length > 0,
    prepare,
    show,
    showInstead,
    follow,
    undo,
    skip,
  };
}
