// The editor for spans: select words, then choose their class.

import { fill, h, say } from "../core/dom.js";
import { counted } from "../core/format.js";
import { colourOf, markedText } from "../core/marks.js";
import { button, toggle } from "../core/widgets.js";
import { keepsFocus } from "./keys.js";
import { classPicker } from "./picker.js";
import { cutAt, unitsOf } from "./words.js";

const overlap = (a, b) => a.start < b.end && b.start < a.end;
const contains = (a, b) => a.start <= b.start && b.end <= a.end;
const same = (a, b) => contains(a, b) && contains(b, a);

export function spanEditor({ stage, change, refuse }) {
  const picker = classPicker(mark, { colours: true });
  const status = h("p.selection", { role: "status" });
  const removeButton = button("Remove", remove);
  const clearButton = button("Remove all", () => change([]));
  const options = { snap: true, nest: false };
  let [paragraph, text, characters, units, words] = [null, "", [], [], []];
  let [spans, proposed, pieces] = [[], [], []];
  /** The words where the selection began and where it ends. `growing` while a further tap extends it. */
  let [anchor, focus, growing, dragFrom] = [null, null, false, null];

  const indexAt = (offset) => words.findLastIndex((word, index) => !index || word.start <= offset);
  const wordAt = (offset) => words[indexAt(offset)];
  const range = () => ({ start: Math.min(anchor.start, focus.start), end: Math.max(anchor.end, focus.end) });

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
    picker.settle();
    const doomed = current() ? [current()] : spans.filter((span) => anchor && overlap(span, range()));
    if (doomed.length) change(spans.filter((span) => !doomed.includes(span)));
  }

  function select(from, to, { scroll = true } = {}) {
    [anchor, focus] = [from, to];
    const span = current();
    const shown = anchor && (span ?? range());
    for (const piece of paragraph?.querySelectorAll(".selected") ?? []) piece.classList.remove("selected");
    const inside = pieces.filter(
      ({ dataset }) => shown && dataset.start >= shown.start && dataset.start < shown.end,
    );
    for (const piece of inside) piece.classList.add("selected");
    if (scroll && focus) elementOf(focus).scrollIntoView({ block: "nearest" });
    say(
      status,
      shown ? `“${characters.slice(shown.start, shown.end).join("")}”: ${span?.label ?? "no class"}` : "",
    );
    removeButton.disabled = !spans.some((one) => shown && overlap(one, shown));
    picker.reset({ chosen: new Set(span && [span.label]) });
  }

  const elementOf = (word) => paragraph.querySelector(`[data-word="${indexAt(word.start)}"]`);
  const selectSpan = (span) => select(wordAt(span.start), wordAt(span.end - 1));

  function nextSpan(step) {
    const ordered = spans.toSorted((a, b) => a.start - b.start || b.end - a.end);
    if (current() && same(current(), range()))
      return ordered.at((ordered.indexOf(current()) + step) % ordered.length);
    const ahead = ordered.find((span) => span.end > range().start) ?? ordered[0];
    return step > 0 ? ahead : ordered.at(ordered.indexOf(ahead) - 1);
  }

  /** The word that is nearest below or above. */
  function inNextLine(step) {
    const rectOf = (index) => paragraph.querySelector(`[data-word="${index}"]`).getBoundingClientRect();
    const from = rectOf(indexAt(focus.start));
    let best;
    for (let index = indexAt(focus.start); words[index]; index += step) {
      const { top, left, height } = rectOf(index);
      if (Math.abs(top - from.top) < height / 2) continue;
      if (best && Math.abs(top - best.top) > height / 2) break;
      const distance = Math.abs(left - from.left);
      if (!best || distance < best.distance) best = { top, distance, index };
    }
    return best ? words[best.index] : focus;
  }

  function wordFor({ key, shiftKey }) {
    const step = key === (paragraph.matches(":dir(rtl)") ? "ArrowLeft" : "ArrowRight") ? 1 : -1;
    const edge = shiftKey ? focus.start : step > 0 ? range().end - 1 : range().start;
    if (key === "ArrowLeft" || key === "ArrowRight") return words[indexAt(edge) + step] ?? wordAt(edge);
    if (key === "ArrowUp" || key === "ArrowDown") return inNextLine(key === "ArrowDown" ? 1 : -1);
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

  function wordUnder({ clientX, clientY }) {
    const start = document.elementFromPoint(clientX, clientY)?.closest(".stage [data-start]")?.dataset.start;
    return start === undefined ? undefined : wordAt(Number(start));
  }

  function onPointerDown(event) {
    if (event.button || !event.isPrimary || !words.length) return;
    dragFrom = wordUnder(event);
    // A finger may be about to scroll, so it selects only when it lifts or moves sideways.
    if (!dragFrom || event.pointerType === "touch") return;
    if (event.shiftKey && anchor) dragFrom = anchor;
    select(dragFrom, wordUnder(event), { scroll: false });
  }

  function onPointerMove(event) {
    const word = dragFrom && event.buttons && wordUnder(event);
    if (!word || (word === dragFrom && anchor !== dragFrom) || (word === focus && anchor === dragFrom))
      return;
    growing = false;
    select(dragFrom, word, { scroll: false });
  }

  function onPointerUp(event) {
    const tapped = event.pointerType === "touch" && dragFrom && dragFrom === wordUnder(event) && dragFrom;
    dragFrom = null;
    if (!tapped) return;
    const extend = growing && !same(anchor, tapped);
    select(extend ? anchor : tapped, tapped, { scroll: false });
    growing = !extend && !growing && !current();
  }

  function draw(label, guess) {
    [spans, proposed] = [label, guess?.label ?? []];
    words = cutAt(units, spans);
    const look = (span) => ({
      colour: colourOf(picker.classes(), span.label),
      state: proposed.includes(span) && "proposed",
    });
    pieces = markedText(characters, spans, look, words);
    if (paragraph) fill(paragraph, pieces);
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
    isTyping: () => picker.input.value !== "",
    keys: () => [
      [["←", "→", "↑", "↓"], "move"],
      [["Shift"], "extend"],
      [[picker.hasDigits() && "0–9", "a–z"].filter(Boolean), "class"],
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
