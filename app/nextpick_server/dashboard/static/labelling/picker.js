// The list of classes with its search box.

import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { digitsFor, search } from "./search.js";

const MOST_SHOWN = 100;

export function classPicker(onChoose) {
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
  let [classes, digits, open] = [[], new Map(), false];
  let [options, active, marks] = [[], -1, {}];
  const typed = () => input.value.trim();

  function option(name, index) {
    const isNew = !classes.includes(name);
    return h(
      "div.class",
      {
        id: `class-${index}`,
        role: "option",
        "aria-checked": marks.chosen && String(marks.chosen.has(name)),
      },
      digits.has(name) && h("kbd", { "aria-hidden": "true" }, digits.get(name)),
      h("bdi", isNew ? `Add the class “${name}”` : name),
      name === marks.guess && h("small", "guess"),
    );
  }

  function filter() {
    const found = search(classes, typed());
    const guessFirst = !typed() && !digits.size && classes.includes(marks.guess);
    options = (guessFirst ? [...new Set([marks.guess, ...found])] : found).slice(0, MOST_SHOWN);
    if (open && typed() && !classes.includes(typed())) options.push(typed());
    fill(list, options.map(option));
    list.scrollTop = 0;
    fill(hint, advice(found.length));
    // A new class is never highlighted at once, or a slip of the finger would add one.
    highlight(typed() ? (found.length ? 0 : -1) : marks.chosen ? -1 : options.indexOf(marks.guess));
  }

  function advice(found) {
    if (found > MOST_SHOWN) return `${count(found - MOST_SHOWN)} more. Type to narrow them down.`;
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
    if (!classes.includes(name)) setClasses([...classes, name], open);
    // Digits are shortcuts only outside the search box.
    if (digits.size) input.blur();
    onChoose(name);
  }

  /** Classes keep their places, so that no digit changes its meaning while someone labels. */
  function setClasses(names, takesNew) {
    const given = new Set(names);
    const ordered = [...new Set([...classes.filter((name) => given.has(name)), ...names])];
    if (takesNew === open && JSON.stringify(ordered) === JSON.stringify(classes) && input.placeholder) return;
    [classes, digits, open] = [ordered, digitsFor(ordered), takesNew];
    input.placeholder = open ? "Search or add a class" : `Search ${count(classes.length)} classes`;
    filter();
  }

  /** Whether the key was used up. */
  function press({ key, target, repeat }) {
    const byDigit = target === input ? undefined : classes.find((name) => digits.get(name) === key);
    if (key === "ArrowDown" || key === "ArrowUp") {
      // Enter must reach the highlighted class, and not a button that was clicked before.
      if (target !== input) list.focus();
      highlight(Math.max(0, Math.min(options.length - 1, active + (key === "ArrowDown" ? 1 : -1))));
    } else if (byDigit !== undefined || (key === "Enter" && options[active] !== undefined)) {
      // A key that is held down must not label a run of items unseen.
      if (!repeat) choose(byDigit ?? options[active]);
    } else if (key === "Enter" && typed()) {
      if (!repeat) highlight(options.length - 1);
    } else if (key === "Escape") {
      reset(marks);
      input.blur();
    } else if (key === "/" && target !== input) {
      input.focus();
    } else {
      if (/^\S$/u.test(key)) input.focus();
      return false;
    }
    return true;
  }

  /** `marks` may have the model's `guess`, and the set of classes `chosen` where several are allowed. */
  function reset(newMarks) {
    [input.value, marks] = ["", newMarks];
    filter();
  }

  list.addEventListener("click", ({ target }) => {
    const index = [...list.children].indexOf(target.closest(".class"));
    if (index >= 0) choose(options[index]);
  });
  const hasDigits = () => digits.size > 0;
  return { element: h("div.picker", input, list, hint), input, setClasses, press, reset, hasDigits };
}
