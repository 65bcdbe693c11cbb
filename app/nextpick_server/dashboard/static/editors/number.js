// The editor for a number.

import { h, say } from "../core/dom.js";
import { button } from "../core/widgets.js";

const LARGEST = 1e30;

/** A comma may mark the decimals, as in an uploaded table. */
function parse(text) {
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Error("That comma could mark decimals or thousands. Use a point, or no mark.");
  }
  if (!/^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(text)) {
    throw new Error(text ? "That is not a plain number, such as 12.5." : "Type a number.");
  }
  const value = Number(text.replace(",", "."));
  if (Math.abs(value) > LARGEST) throw new Error("That number is too large.");
  return value;
}

export function numberEditor() {
  const input = h("input", {
    id: "number",
    inputmode: "decimal",
    autocomplete: "off",
    enterkeyhint: "done",
    "aria-describedby": "number-refusal",
    oninput: () => say(refusal, ""),
  });
  const refusal = h("p.refusal", { id: "number-refusal", role: "alert" });
  let drawn = "";

  // A phone's keypad for numbers may have no minus.
  function negate() {
    input.value = input.value.startsWith("-") ? input.value.slice(1) : `-${input.value}`;
    input.focus();
  }

  return {
    side: h(
      "div.number-field",
      h("label", { for: "number" }, "Value"),
      h("div", input, button("±", negate, { "aria-label": "Change the sign" })),
      refusal,
    ),
    blank: null,
    saveText: () => "Save",
    isTyping: () => input.value !== drawn,
    keys: () => [[["Enter"], "save"]],
    press({ key }) {
      if (/^[-+\d.,]$/.test(key)) input.focus();
      return false;
    },
    draw(label) {
      input.value = drawn = String(label ?? "");
      say(refusal, "");
      input.focus({ preventScroll: true });
      input.select();
    },
    read() {
      try {
        return parse(input.value.trim());
      } catch (error) {
        say(refusal, error.message);
        return undefined;
      }
    },
  };
}
