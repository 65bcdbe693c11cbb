// The editor for spans: select words, then choose their class.

import { colourOf, markedText } from "../core/annotations.js";
import { fill, h, say } from "../core/dom.js";
import { counted } from "../core/format.js";
import { button, toggle } from "../core/widgets.js";
import { keepsFocus } from "./keys.js";
import { layoutOf } from "./lines.js";
import { classPicker } from "./picker.js";
import { cutAt, unitsOf } from "./words.js";

const overlap = (a, b) => a.start < b.end && b.start < a.end;
const contains = (a, b) => a.start <= b.start && b.end <= a.end;
const same = (a, b) => contains(a, b) && contains(b, a);

export function spanEditor({ stage, pool, change, refuse }) {
  const picker = classPicker(pool(), mark, { colours: true });
  const status = h("p.selection", { role: "status" });
  const removeButton = button("Remove", remove);
  const clearButton = button("Remove all", () => change([]));
  const options = { snap: true, nest: false };
  let [paragraph, text, characters, units, words] = [null, "", [], [], []];
  let [spans, proposed, layout] = [[], [], null];
  /** The words where the selection began and where it ends. `growing` while a further tap extends it. */
  let [anchor, focus, growing, dragFrom] = [null, null, false, null];

  const indexAt = (offset) => words.findLastIndex((word, index) => !index || word.start <= offset);
  const wordAt = (offset) => words[indexAt(offset)];
  const range = () => ({ start: Math.min(anchor.start, focus.start), end: Math.max(anchor.end, focus.end) });

  const look = (span) => ({
    colour: colourOf(picker.classes(), span.label),
    state: proposed.includes(span) && "proposed",
  });

  /** The span that the selection is, or that a single selected word is in. */
  function current() {
    if (!anchor) return undefined;
    const around = spans.filter((span) => contains(span, range()));
    const innermost = around.toSorted((a, b) => a.end - a.start - (b.end - b.start))[0];
    return innermost && (same(innermost, range()) || (same(anchor, focus) && !options.nest))
      ? innermost
      : undefined;
  }

  function mark(label) {
    if (!anchor) return picker.reset({ chosen: new Set() });
    const { start, end } = current() ?? range();
    const span = { start, end, label };
    const nests = (other) => !same(other, span) && (contains(other, span) || contains(span, other));
    const replaced = current()
      ? (other) => other === current()
      : (other) => overlap(other, span) && !(options.nest && nests(other));
    const kept = spans.filter((other) => !replaced(other));
    [anchor, focus, growing] = [wordAt(start), wordAt(end - 1), false];
    change([...kept, span]);
  }

  function remove() {
    const doomed = current() ? [current()] : spans.filter((span) => anchor && overlap(span, range()));
    if (doomed.length) change(spans.filter((span) => !doomed.includes(span)));
  }

  function select(from, to, { scroll = true } = {}) {
    [anchor, focus] = [from, to];
    const span = current();
    const shown = anchor && (span ?? range());
    const pieces = markedText(characters, spans, look, shown);
    if (paragraph) fill(paragraph, pieces);
    layout = layoutOf(characters, pieces, words);
    if (scroll && focus) reveal(layout.rectOf(focus));
    say(
      status,
      shown
        ? `“${characters.slice(shown.start, shown.end).join("")}”: ${span?.label ?? "no class"}`
        : "Drag over words, or tap one, and choose a class",
    );
    removeButton.disabled = !spans.some((one) => shown && overlap(one, shown));
    picker.reset({ chosen: new Set(span && [span.label]) });
  }

  function reveal({ top, bottom, height }) {
    const view = stage.getBoundingClientRect();
    stage.scrollTop += Math.min(0, top - height - view.top) + Math.max(0, bottom + height - view.bottom);
  }

  const selectSpan = (span) => select(wordAt(span.start), wordAt(span.end - 1));

  function nextSpan(step) {
    const ordered = spans.toSorted((a, b) => a.start - b.start || b.end - a.end);
    if (current() && same(current(), range()))
      return ordered.at((ordered.indexOf(current()) + step) % ordered.length);
    const ahead = ordered.find((span) => span.end > range().start) ?? ordered[0];
    return step > 0 ? ahead : ordered.at(ordered.indexOf(ahead) - 1);
  }

  function wordFor({ key, shiftKey }) {
    const step = key === (paragraph.matches(":dir(rtl)") ? "ArrowLeft" : "ArrowRight") ? 1 : -1;
    const edge = shiftKey ? focus.start : step > 0 ? range().end - 1 : range().start;
    if (key === "ArrowLeft" || key === "ArrowRight") return words[indexAt(edge) + step] ?? wordAt(edge);
    if (key === "ArrowUp" || key === "ArrowDown")
      return layout.wordBeside(focus, key === "ArrowDown" ? 1 : -1);
    return { Home: words[0], End: words.at(-1) }[key];
  }

  function press(event) {
    if (!words.length) return false;
    if (!anchor) [anchor, focus] = [words[0], words[0]];
    const word = wordFor(event);
    if (word) select(event.shiftKey ? anchor : word, word);
    else if (event.key === " ") spans.length && selectSpan(nextSpan(event.shiftKey ? -1 : 1));
    else if (event.key === "Delete" || event.key === "Backspace") remove();
    else return false;
    growing = false;
    return true;
  }

  function onPointerDown(event) {
    if (event.button || !event.isPrimary || !words.length || !paragraph.contains(event.target)) return;
    dragFrom = layout.wordNear(event);
    // The element under the pointer is about to be replaced.
    stage.setPointerCapture(event.pointerId);
    stage.focus({ preventScroll: true });
    // A finger may be about to scroll, so it selects only when it lifts or moves sideways.
    if (event.pointerType === "touch") return;
    if (event.shiftKey && anchor) dragFrom = anchor;
    select(dragFrom, layout.wordNear(event), { scroll: false });
  }

  function onPointerMove(event) {
    const word = dragFrom && event.buttons && layout.wordNear(event);
    if (!word || (word === dragFrom && anchor !== dragFrom) || (word === focus && anchor === dragFrom))
      return;
    growing = false;
    select(dragFrom, word, { scroll: false });
  }

  function onPointerUp(event) {
    const tapped =
      event.pointerType === "touch" && dragFrom && dragFrom === layout.wordNear(event) && dragFrom;
    dragFrom = null;
    if (!tapped) return;
    const extend = growing && !same(anchor, tapped);
    select(extend ? anchor : tapped, tapped, { scroll: false });
    growing = !extend && !growing && !current();
  }

  function draw(label, guess) {
    [spans, proposed] = [label, guess?.label ?? []];
    words = cutAt(units, spans);
    clearButton.disabled = !spans.length;
    select(anchor && wordAt(anchor.start), focus && wordAt(focus.start), { scroll: false });
  }

  function setOption(name, value) {
    options[name] = value;
    units = unitsOf(text, options);
    draw(spans, { label: proposed });
    stage.focus({ preventScroll: true });
  }

  stage.addEventListener("pointerdown", onPointerDown);
  stage.addEventListener("pointermove", onPointerMove);
  stage.addEventListener("pointerup", onPointerUp);
  stage.addEventListener("pointercancel", () => (dragFrom = null));
  const tools = h(
    "div.tools",
    keepsFocus(h("div.actions", removeButton, clearButton)),
    toggle("Snap to words", options.snap, (on) => setOption("snap", on)),
    toggle("Nest spans", options.nest, (on) => setOption("nest", on)),
  );
  return {
    picker,
    side: h("div.with-tools", picker.element, status, tools),
    blank: [],
    onItem: true,
    saveText: (label) => `Save ${counted(label.length, "span")}`,
    keys: () => [
      [["←", "→", "↑", "↓"], "move"],
      [["Shift"], "extend"],
      ...picker.keys("class"),
      [["Space"], "next span"],
      [["Del"], "remove"],
      [["Enter"], "save"],
    ],
    open(item, view) {
      paragraph = typeof item?.data?.text === "string" ? view.querySelector(":scope > p") : null;
      paragraph?.classList.add("marked");
      text = paragraph ? item.data.text : "";
      [characters, units] = [[...text], unitsOf(text, options)];
      [anchor, focus, growing, dragFrom] = [units[0], units[0], false, null];
    },
    press,
    draw,
    read() {
      if (!paragraph) return refuse("This item has no text to mark. Skip it.");
      return spans.map(({ start, end, label }) => ({ start, end, label }));
    },
  };
}
