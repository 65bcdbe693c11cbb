// The list of classes with its search box.

import { fill, h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { colourOf } from "../core/marks.js";
import { REPEAT_MS } from "../core/repeats.js";
import { assignDigits } from "./digits.js";
import { search } from "./search.js";

const MOST_SHOWN = 100;

/** With `answers`, choosing a class ends the item. */
export function classPicker(onChoose, { answers = false, colours = false } = {}) {
  const input = h("input", {
    type: "text",
    role: "combobox",
    "aria-label": "Search the classes",
    "aria-controls": "classes",
    "aria-expanded": "true",
    "aria-autocomplete": "list",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    maxlength: 200,
    oninput: () => filter(),
  });
  const list = h("div.classes", { id: "classes", role: "listbox", "aria-label": "Classes", tabindex: 0 });
  const hint = h("p.muted", { role: "status" });
  let [classes, digits, open, meanings] = [[], new Map(), false, {}];
  let [options, fit, active, marks] = [[], undefined, -1, {}];
  /** A choice that the next key may still turn into something else: its `names`, and the `keys` that made it. */
  let held = null;
  const typed = () => input.value.trim();
  const classOf = (digit) => (classes.includes(digits.get(digit)) ? digits.get(digit) : undefined);

  function option(name, index) {
    const isNew = !classes.includes(name);
    const digit = !isNew && [...digits.keys()].find((one) => digits.get(one) === name);
    return h(
      "div.class",
      {
        id: `class-${index}`,
        role: "option",
        "aria-checked": marks.chosen && String(marks.chosen.has(name)),
      },
      digit && h("kbd", { "aria-hidden": "true" }, digit),
      colours && !isNew && h("span.colour", { style: { "--colour": colourOf(classes, name) } }),
      h(
        "div",
        h("bdi", isNew ? `Add the class “${name}”` : name),
        Object.hasOwn(meanings, name) &&
          h("p.meaning", { dir: "auto", title: meanings[name] }, meanings[name]),
      ),
      name === marks.guess && h("small", marks.guessedBy ?? "guess"),
    );
  }

  function filter() {
    const found = search(classes, typed());
    const guessFirst = !typed() && classes.length > digits.size && classes.includes(marks.guess);
    options = (guessFirst ? [...new Set([marks.guess, ...found.names])] : found.names).slice(0, MOST_SHOWN);
    fit = found.fit;
    if (open && typed() && !classes.includes(typed())) options.push(typed());
    fill(list, options.map(option));
    fill(hint, advice(found.names.length));
    // A new class is never highlighted at once, or a slip of the finger would add one. Nor is a class that
    // merely contains what may be a new name, as `refund` does `fund`.
    const likely = fit && !(open && fit === "inside");
    if (typed()) list.scrollTop = 0;
    highlight(typed() ? (likely ? 0 : -1) : marks.chosen ? -1 : options.indexOf(marks.guess));
  }

  function advice(found) {
    if (found > MOST_SHOWN) return `${count(found - MOST_SHOWN)} more. Type to narrow them down.`;
    if (open && fit === "inside") return "Press Enter twice to add it, or ↓ for a class that contains it.";
    if (found) return null;
    if (typed()) return open ? "No class matches. Press Enter twice to add it." : "No class matches.";
    return open
      ? "This pool has no classes yet. Type a name to add the first."
      : "This pool has no classes, and takes no new ones from labels. Ask its owner to add some.";
  }

  function highlight(index) {
    active = index;
    [...list.children].forEach((row, place) => row.setAttribute("aria-selected", place === active));
    const row = list.children[active];
    for (const owner of [input, list]) owner.setAttribute("aria-activedescendant", row?.id ?? "");
    if (!row) return;
    const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, lowest));
  }

  function choose(name) {
    release();
    // Digits and the editors' keys work only outside the search box.
    if (digits.size || !answers) input.blur();
    onChoose(name);
  }

  function hold(name, key) {
    const { names = [], keys = "" } = release() ?? {};
    held = { names: [...names, name], keys: keys + key, timer: setTimeout(settle, REPEAT_MS) };
    highlight(options.indexOf(name));
  }

  function release() {
    const was = held;
    clearTimeout(held?.timer);
    held = null;
    return was;
  }

  /** Makes the choice that is being held, now. */
  const settle = () => release()?.names.forEach(choose);

  /** Whether the key was used up. */
  function pressWhileHeld({ key, repeat }) {
    if (repeat || ["Shift", "AltGraph", "CapsLock"].includes(key)) return true;
    if (key === "Escape" || key === "Backspace") {
      release();
      filter();
    } else if (!held.keys) {
      if (key === "Enter") choose(typed());
      else if (key.length === 1) release();
      else settle();
      return key === "Enter";
    } else if (!answers && classOf(key) !== undefined) {
      hold(classOf(key), key);
    } else if (/^[\p{L}\p{N}_.-]$/u.test(key)) {
      input.value = release().keys + key;
      input.focus();
      filter();
    } else {
      settle();
      return answers && key === "Enter";
    }
    return true;
  }

  /** Whether the key was used up. */
  function press({ key, target, repeat }) {
    const byDigit = target === input ? undefined : classOf(key);
    if (key === "ArrowDown" || key === "ArrowUp") {
      // Enter must reach the highlighted class, and not a button that was clicked before.
      if (target !== input) list.focus();
      highlight(Math.max(0, Math.min(options.length - 1, active + (key === "ArrowDown" ? 1 : -1))));
      fit = undefined;
    } else if (byDigit !== undefined) {
      // A key that is held down must not label a run of items unseen.
      if (repeat) return true;
      const mayStartName = open || classes.some((name) => name.length > 1 && name.startsWith(key));
      if (mayStartName) hold(byDigit, key);
      else choose(byDigit);
    } else if (key === "Enter" && options[active] !== undefined) {
      // Enter twice adds what was typed, also where it is the start of another name.
      if (answers && open && fit === "start") hold(options[active], "");
      else choose(options[active]);
    } else if (key === "Enter" && typed()) {
      highlight(options.length - 1);
    } else if (key === "Escape" && (target === input || input.value || active >= 0)) {
      const wasSearching = target === input;
      reset(marks);
      input.blur();
      return wasSearching;
    } else if (key === "/" && target !== input) {
      input.focus();
    } else {
      if (/^\S$/u.test(key)) input.focus();
      return false;
    }
    return true;
  }

  /** Classes keep their places and their digits, also under new names: `renamed` maps old to new. */
  function setClasses(names, takesNew, renamed, descriptions) {
    const follow = (name) => renamed.get(name) ?? name;
    const given = new Set(names);
    const ordered = [...new Set([...classes.map(follow).filter((name) => given.has(name)), ...names])];
    const same =
      JSON.stringify([ordered, takesNew, descriptions]) === JSON.stringify([classes, open, meanings]);
    if (same && input.placeholder) return;
    meanings = descriptions;
    const highlighted = follow(options[active]);
    [classes, digits, open] = [ordered, assignDigits(digits, ordered, renamed), takesNew];
    if (held) held.names = held.names.map(follow);
    input.placeholder = open
      ? "Search or add a class"
      : `Search ${counted(classes.length, "class", "classes")}`;
    filter();
    // Someone else's new class must not take the highlight from under a finger that is on its way to Enter.
    if (options.includes(highlighted)) highlight(options.indexOf(highlighted));
  }

  /** `marks` may have a `guess` with whom it is `guessedBy`, and the set of classes that are `chosen`. */
  function reset(newMarks) {
    release();
    [input.value, marks] = ["", newMarks];
    filter();
  }

  list.addEventListener("click", ({ target }) => {
    const name = options[[...list.children].indexOf(target.closest(".class"))];
    if (!answers) settle();
    if (name !== undefined) choose(name);
  });
  return {
    element: h("div.picker", input, list, hint),
    input,
    setClasses,
    reset,
    settle,
    press,
    pressWhileHeld: (event) => held !== null && pressWhileHeld(event),
    classes: () => classes,
    hasDigits: () => digits.size > 0,
  };
}
