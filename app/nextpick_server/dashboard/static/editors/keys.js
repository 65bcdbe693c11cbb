// The keyboard. What a key does depends on the pool and on where the caret is, never on how fast it was pressed.
//
// Only three keys send anything: Enter, the chord that skips, and a digit in a pool where no name has one.
// Other characters are text, arrows move a caret, a highlight or the view, and no key withdraws an answer.

import { h } from "../core/dom.js";

// On a Mac, Control with a letter moves the caret.
const IS_MAC = /Mac|iP/.test(navigator.platform);
export const chord = (letter) => (IS_MAC ? `⌘${letter}` : `Ctrl+${letter}`);
const PAGES = { PageUp: -1, PageDown: 1 };
const PAGE_OVERLAP = 0.85;

const isPlain = ({ ctrlKey, metaKey, altKey }) => !ctrlKey && !metaKey && !altKey;

function chordOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (altKey || !(IS_MAC ? metaKey : ctrlKey)) return null;
  return (shiftKey ? "Shift+" : "") + key.toUpperCase();
}

/** Whether the key, with none before it, ends the item. Enter is left to the caller. */
export const endsItem = (editor, event) =>
  chordOf(event) === "K" || (!editor.saveText && isPlain(event) && editor.picker.isShortcut(event));

/** A key goes to the editor, else to its picker, else to one of the commands. */
export function listen(signal, { editor, stage, commands: { undo, back, forward, skip, save } }) {
  const { picker } = editor;
  const isTyping = () => (picker ? picker.input.value !== "" : editor.isTyping());

  function commandFor(event) {
    const { key, shiftKey } = event;
    if (chordOf(event) === "K") return skip;
    if (chordOf(event)) return isTyping() ? null : { Z: undo, "Shift+Z": forward }[chordOf(event)];
    if (!isPlain(event) || shiftKey) return null;
    if (key === "Enter") return picker?.input.value ? null : save;
    const hasCaret = editor.onItem || !picker || isTyping();
    return hasCaret ? null : { ArrowLeft: back, ArrowRight: forward }[key];
  }

  /** The focus is seldom on the item, and the browser would scroll the page in its place. */
  function scrollItem({ key }) {
    if (!(key in PAGES) || stage.scrollHeight <= stage.clientHeight) return false;
    stage.scrollBy(0, PAGES[key] * PAGE_OVERLAP * stage.clientHeight);
    return true;
  }

  function onKey(event) {
    const { key, target } = event;
    const covered = [...document.querySelectorAll("dialog[open]")].some((dialog) => !dialog.contains(stage));
    if (event.isComposing || covered) return;
    if (target.matches("a, button, summary, [type=checkbox]")) {
      if ([" ", "Tab", "Shift"].includes(key) || (key === "Enter" && target.type !== "checkbox")) return;
      // Or the Enter that is meant to save would press this control again.
      stage.focus({ preventScroll: true });
    }
    const searching = picker && (picker.input.value || target === picker.input);
    const used = () => scrollItem(event) || (!searching && editor.press?.(event)) || picker?.press(event);
    if (isPlain(event) && used()) return event.preventDefault();
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  }

  document.addEventListener("keydown", onKey, { signal });
}

/** Each of `entries` is a list of keys, and what they do. */
export function keyLegend(entries) {
  const key = (name) => h("kbd", name);
  const entry = ([keys, text]) => h("span", keys.map(key), text);
  return entries.filter(Boolean).map(entry);
}

/** A click leaves the keyboard where it was. On the button, Enter would press it again for item after item. */
export function keepsFocus(element) {
  element.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  return element;
}
