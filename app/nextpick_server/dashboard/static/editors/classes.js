// The editors for one class, and for any number of them.

import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { button } from "../core/widgets.js";
import { keepsFocus } from "./keys.js";
import { classPicker } from "./picker.js";

function withPicker(picker, verb, enter) {
  return {
    picker,
    side: picker.element,
    keys: () => [...picker.keys(verb), [["↑", "↓"], "move"], [["Enter"], enter], [["Esc"], "clear"]],
  };
}

export function oneClassEditor({ pool, answer }) {
  const picker = classPicker(pool(), answer, { answers: true });
  return {
    ...withPicker(picker, "label", "choose"),
    draw: (_, guess) => picker.reset({ guess: guess?.label, guessedBy: guess?.by }),
  };
}

export function severalClassesEditor({ pool, change }) {
  let chosen = new Set();
  const picker = classPicker(pool(), flip);
  // A long list scrolls, and a search hides most of it.
  const ticked = keepsFocus(h("div.ticked", { role: "group", "aria-label": "Ticked classes" }));

  function flip(name) {
    if (!chosen.delete(name)) chosen.add(name);
    change([...chosen]);
  }

  const chip = (name) => button([h("bdi", name), "×"], () => flip(name), { "aria-label": `Untick ${name}` });
  return {
    ...withPicker(picker, "tick", "tick, or save"),
    side: h("div.with-tools", picker.element, ticked),
    blank: [],
    saveText: (label) => `Save ${counted(label.length, "class")}`,
    /** An Enter too many would say that the next item has no class. */
    warning: (label) => !label.length && "No class is ticked. Press Enter again to save that.",
    draw(label) {
      chosen = new Set(label);
      fill(ticked, label.map(chip));
      picker.reset({ chosen });
    },
  };
}
