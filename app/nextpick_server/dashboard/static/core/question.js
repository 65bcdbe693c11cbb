// Asks before something is done that cannot be taken back.

import { h } from "./dom.js";
import { button } from "./widgets.js";

/** Each of `choices` is a value and its text. Resolves to the value, and rejects if the user cancels. */
export function ask(title, text, choices) {
  return new Promise((resolve, reject) => {
    function onclose() {
      dialog.remove();
      reject(new Error("Nothing was changed."));
    }
    function choose(value) {
      resolve(value);
      dialog.close();
    }
    const dialog = h(
      "dialog.question",
      { "aria-label": title, onclose },
      h("h2", title),
      h("p", text),
      h(
        "div.actions",
        choices.map(([value, label]) => button(label, () => choose(value))),
        button("Cancel", () => dialog.close(), { autofocus: true }),
      ),
    );
    document.querySelector("main").append(dialog);
    dialog.showModal();
  });
}

/** A question with one answer besides Cancel. */
export const askFirst = (title, text, verb) => ask(title, text, [[true, verb]]);
