// The editors for one class, and for any number of them.

import { counted } from "../core/format.js";
import { classPicker } from "./picker.js";

function withPicker(picker, verb, enter) {
  return {
    picker,
    side: picker.element,
    isTyping: () => picker.input.value !== "",
    keys: () => [
      picker.hasDigits() && [["0–9"], verb],
      [["a–z"], "search"],
      [["↑", "↓"], "move"],
      [["Enter"], enter],
      [["Esc"], "clear"],
    ],
  };
}

export function oneClassEditor({ answer }) {
  const picker = classPicker(answer, { answers: true });
  return {
    ...withPicker(picker, "label", "choose"),
    draw: (_, guess) => picker.reset({ guess: guess?.label, guessedBy: guess?.by }),
  };
}

export function severalClassesEditor({ change }) {
  let chosen = new Set();
  const picker = classPicker((name) => {
    if (!chosen.delete(name)) chosen.add(name);
    change([...chosen]);
  });
  return {
    ...withPicker(picker, "tick", "tick, or save"),
    blank: [],
    saveText: (label) => `Save ${counted(label.length, "class", "classes")}`,
    /** An Enter too many would say that the next item has no class. */
    doubt: (label) => !label.length && "No class is ticked. Press Enter again to save that.",
    draw(label) {
      chosen = new Set(label);
      picker.reset({ chosen });
    },
  };
}
