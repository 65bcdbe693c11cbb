// Asks why an item is skipped.

import { h } from "../core/dom.js";
import { field, form } from "../core/forms.js";
import { sheet } from "../core/widgets.js";

export function askForNote(onNote) {
  const text = h("textarea", { required: true, maxlength: 2000, dir: "auto", autofocus: true });
  function skip() {
    dialog.close();
    onNote(text.value.trim());
  }
  const dialog = sheet(
    "Skip with a note",
    form("Skip the item", skip, field("What is unclear?", text, "The lead sees it, and no other annotator")),
  );
}
