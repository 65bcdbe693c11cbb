// The list of classes with its search box.
//
// Where a name can hold a digit, digits are text like any other character: one alone highlights its class, and Enter
// chooses it. Where the pool takes new classes, Enter takes a name as it was typed and never completes it.

import { colourOf } from "../core/annotations.js";
import { DIGITS, namesTakeDigits } from "../core/digits.js";
import { fill, h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { recentClasses } from "./recent.js";
import { search } from "./search.js";

const MOST_SHOWN = 100;

/** With `answers`, choosing a class ends the item. */
export function classPicker(pool, onChoose, { answers = false, colours = false } = {}) {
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
  const [hint, meaning] = [h("p.muted", { role: "status" }), h("p.meaning.whole", { dir: "auto" })];
  const recent = recentClasses(pool);
  let [classes, digits, open, meanings] = [[], new Map(), false, {}];
  let [options, leading, active, state] = [[], [], -1, {}];
  /** The recent classes as they were when the item came, so that no row moves while it is being worked on. */
  let lately = [];
  /** Never goes back to false, or a digit that someone is used to confirming would start to answer at once. */
  let digitsAreText = false;
  const typed = () => input.value.trim();
  const classOf = (digit) => (classes.includes(digits.get(digit)) ? digits.get(digit) : undefined);
  const meaningOf = (name) => (Object.hasOwn(meanings, name) ? meanings[name] : null);
  const isLong = () => classes.length > DIGITS.length;

  function option(name, index) {
    const isNew = !classes.includes(name);
    const digit = !isNew && [...digits.keys()].find((one) => digits.get(one) === name);
    const note = name === state.guess ? (state.guessedBy ?? "guess") : index < leading.length && "recent";
    return h(
      "div.class",
      {
        id: `class-${index}`,
        class: index === leading.length - 1 && "ends-group",
        role: "option",
        "aria-checked": state.chosen && String(state.chosen.has(name)),
      },
      digit && h("kbd", { "aria-hidden": "true" }, digit),
      colours && !isNew && h("span.colour", { style: { "--colour": colourOf(classes, name) } }),
      h(
        "div",
        h("bdi", isNew ? `Add the class “${name}”` : name),
        meaningOf(name) && h("p.meaning", { dir: "auto", title: meaningOf(name) }, meaningOf(name)),
      ),
      note && h("small", note),
    );
  }

  function filter() {
    const { names, isWhole } = search(classes, typed(), isLong() ? recent.latestFirst() : []);
    const byDigit = isWhole ? undefined : classOf(typed());
    const found = byDigit === undefined ? names : [...new Set([byDigit, ...names])];
    const group = isLong() && !typed() ? [...new Set([state.guess, ...lately])] : [];
    leading = group.filter((name) => classes.includes(name));
    options = [...leading, ...found.slice(0, MOST_SHOWN)];
    if (open && typed() && !classes.includes(typed())) options.push(typed());
    fill(list, options.map(option));
    const isMeant = found.length > 0 && (!open || isWhole || byDigit !== undefined);
    fill(hint, advice(found.length, isMeant));
    if (typed()) list.scrollTop = 0;
    highlight(typed() ? (isMeant ? 0 : -1) : state.chosen ? -1 : options.indexOf(state.guess));
  }

  function advice(found, isMeant) {
    if (found && typed() && !isMeant)
      return "Press ↓ for one of these, or Enter twice to add what you typed.";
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
    const brief = row?.querySelector(".meaning");
    fill(meaning, brief && brief.scrollHeight > brief.clientHeight && brief.textContent);
    if (!row) return;
    const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, lowest));
  }

  function choose(name) {
    recent.add(name);
    // Digits and the editors' keys work only outside the search box, and an input method only inside it.
    if (!answers || (digits.size && !digitsAreText)) input.blur();
    onChoose(name);
  }

  const isShortcut = ({ key, target }) =>
    !digitsAreText && target !== input && !input.value && classOf(key) !== undefined;

  /** Whether the key was used up. */
  function press(event) {
    const { key, target, repeat } = event;
    if (key === "ArrowDown" || key === "ArrowUp") {
      // Enter must reach the highlighted class, and not a button that was clicked before.
      if (target !== input) list.focus();
      highlight(Math.max(0, Math.min(options.length - 1, active + (key === "ArrowDown" ? 1 : -1))));
    } else if (isShortcut(event)) {
      if (!repeat) choose(classOf(key));
    } else if (key === "Enter" && options[active] !== undefined) {
      choose(options[active]);
    } else if (key === "Enter" && typed()) {
      highlight(options.length - 1);
    } else if (key === "Escape" && (target === input || input.value || active >= 0)) {
      const wasSearching = target === input;
      reset(state);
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

  /** Classes keep their places, also under new names: `renamed` maps old to new. */
  function setClasses(names, latest, renamed) {
    const follow = (name) => renamed.get(name) ?? name;
    const given = new Set(names);
    const ordered = [...new Set([...classes.map(follow).filter((name) => given.has(name)), ...names])];
    const next = [ordered, latest.digits, latest.open_classes, latest.class_descriptions];
    const asText = ([all, keys, ...rest]) => JSON.stringify([all, [...keys], rest]);
    if (asText(next) === asText([classes, digits, open, meanings]) && input.placeholder) return;
    const highlighted = follow(options[active]);
    [classes, digits, open, meanings] = next;
    digitsAreText ||= namesTakeDigits(classes, digits, open);
    recent.rename(renamed);
    lately = lately.map(follow);
    input.placeholder = open ? "Search or add a class" : `Search ${counted(classes.length, "class")}`;
    filter();
    // Someone else's new class must not take the highlight from under a finger that is on its way to Enter.
    if (options.includes(highlighted)) highlight(options.indexOf(highlighted));
  }

  /** `state` may have a `guess` with whom it is `guessedBy`, and the set of classes that are `chosen`. */
  function reset(given) {
    [input.value, state] = ["", given];
    filter();
  }

  list.addEventListener("click", ({ target }) => {
    const name = options[[...list.children].indexOf(target.closest(".class"))];
    if (name !== undefined) choose(name);
  });
  return {
    element: h("div.picker", input, list, meaning, hint),
    input,
    setClasses,
    reset,
    press,
    isShortcut,
    nextItem: () => (lately = recent.shown()),
    classes: () => classes,
    /** For the legend. */
    keys: (verb) => [
      digits.size > 0 && [digitsAreText ? ["0–9", "Enter"] : ["0–9"], verb],
      [["a–z"], "search"],
    ],
  };
}
