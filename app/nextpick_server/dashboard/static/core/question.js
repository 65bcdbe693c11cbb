// Asks before something is done that cannot be taken back.

import { h } from "./dom.js";
import { button, closeButton, openDialog } from "./widgets.js";

/** Each of `choices` is a value and its text. Resolves to the value, and rejects if the user cancels. */
export function ask(title, text, choices) {
  return new Promise((resolve, reject) => {
    function choose(value) {
      resolve(value);
      dialog.close();
    }
    const buttons = choices.map(([value, label]) => button(label, () => choose(value)));
    const actions = h("div.actions", buttons, closeButton("Cancel", { autofocus: true }));
    const dialog = openDialog("question", title, h("h2", title), h("p", text), actions);
    dialog.addEventListener("close", () => reject(new Error("Nothing was changed.")));
  });
}

/** A question with one answer besides Cancel. */
export const askFirst = (title, text, verb) => ask(title, text, [[true, verb]]);
