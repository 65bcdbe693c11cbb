// The keyboard. Letters always search, so no command has a letter to itself.

import { h } from "../core/dom.js";

export function listen(signal, picker, { undo, skip, save }) {
  function commandFor({ key, ctrlKey, metaKey, altKey, shiftKey }) {
    if (picker.input.value || altKey || shiftKey) return null;
    if (ctrlKey || metaKey) return key === "z" ? undo : null;
    return { ArrowLeft: undo, ArrowRight: skip, Enter: save }[key];
  }

  function onKey(event) {
    const { key, target } = event;
    const belongsToControl = key === "Enter" && target.matches("a, button");
    if (event.isComposing || belongsToControl) return;
    const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (plain && picker.press(event)) return event.preventDefault();
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  }

  document.addEventListener("keydown", onKey, { signal });
}

export function keyLegend({ digits, several }) {
  const entry = (keys, text) =>
    h(
      "span",
      keys.map((key) => h("kbd", key)),
      text,
    );
  return [
    digits && entry(["0–9"], several ? "tick" : "label"),
    entry(["a–z"], "search"),
    entry(["↑", "↓"], "move"),
    entry(["Enter"], several ? "tick, or save" : "choose"),
    entry(["Esc"], "clear"),
    entry(["→"], "skip"),
    entry(["←"], "undo"),
  ];
}
