// The keyboard in review. The arrows go from item to item, and only the item with the focus takes other keys.

import { DIGITS } from "../core/digits.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

export const settlesItem = ({ key, target }) => DIGITS.includes(key) && target.closest(".review") !== null;

/** Without a further open item, the focus stays. */
export function focusNextOpen(card) {
  const cards = [...card.parentElement.children];
  cards
    .slice(cards.indexOf(card) + 1)
    .find((one) => !one.matches(".done"))
    ?.focus();
}

export function listen(signal, tiles) {
  function onKey(event) {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return;
    const card = target.closest(".review");
    if (key in STEPS) {
      // Settled items too, for their Undo.
      const beside = STEPS[key] > 0 ? card?.nextElementSibling : card?.previousElementSibling;
      (card ? beside : tiles.querySelector(".review:not(.done)"))?.focus();
      return;
    }
    const buttons = [...(card?.querySelectorAll("button") ?? [])];
    const chosen = buttons.find((one) => one.getAttribute("aria-keyshortcuts") === key.toLowerCase());
    if (!chosen) return;
    event.preventDefault();
    chosen.click();
  }
  document.addEventListener("keydown", onKey, { signal });
}
