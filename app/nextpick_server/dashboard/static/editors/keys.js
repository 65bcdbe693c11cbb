// The keyboard. Letters always search, so no command has a letter to itself.

import { h } from "../core/dom.js";

/** A key goes to the editor, else to its picker, else to one of the commands. */
export function listen(signal, { editor, stage, commands: { undo, skip, save } }) {
  const { picker } = editor;

  function commandFor({ key, ctrlKey, metaKey, altKey, shiftKey }) {
    if (altKey || shiftKey) return null;
    if (key === "Enter") return picker?.input.value || ctrlKey || metaKey ? null : save;
    if (editor.isTyping()) return { PageUp: undo, PageDown: skip }[key];
    if (ctrlKey || metaKey) return key.toLowerCase() === "z" ? undo : null;
    return { PageUp: undo, PageDown: skip, ...(!editor.onItem && { ArrowLeft: undo, ArrowRight: skip }) }[
      key
    ];
  }

  function onKey(event) {
    const { key, target } = event;
    const covered = [...document.querySelectorAll("dialog[open]")].some((dialog) => !dialog.contains(stage));
    if (event.isComposing || covered) return;
    if (target.matches("a, button, summary, [type=checkbox]")) {
      if ([" ", "Tab", "Shift"].includes(key) || (key === "Enter" && target.type !== "checkbox")) return;
      // Or the Enter that is meant to save would press this control again.
      stage.focus({ preventScroll: true });
    }
    const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (!plain) picker?.settle();
    const searching = () => picker && (picker.input.value || target === picker.input);
    const used = () =>
      picker?.pressWhileHeld(event) || (!searching() && editor.press?.(event)) || picker?.press(event);
    if (plain && used()) return event.preventDefault();
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  }

  document.addEventListener("keydown", onKey, { signal });
}

/** Each of `entries` is a list of keys, and what they do. */
export function keyLegend(entries) {
  const entry = ([keys, text]) =>
    h(
      "span",
      keys.map((key) => h("kbd", key)),
      text,
    );
  return entries.filter(Boolean).map(entry);
}

/** A click leaves the keyboard where it was. On the button, Enter would press it again for item after item. */
export function keepsFocus(element) {
  element.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  return element;
}
