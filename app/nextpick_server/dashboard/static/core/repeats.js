// An answer brings the next item up at once, so the second half of a double click, tap or key press would answer
// an item that nobody has seen.

const DOUBLE_MS = 400;
/** Nobody takes an item in and answers it faster. */
const GLANCE_MS = 200;
const SAME_PLACE_PIXELS = 40;
const MODIFIERS = ["Shift", "Control", "Meta", "Alt"];

/**
 * Returns a function to call whenever an action has put something new where the last click or key went.
 * `answers(event)` says whether a key is an answer by itself.
 */
export function guardRepeats(signal, answers) {
  let [place, actedAt] = [null, null];
  // The event's own time, since a busy page may handle it much later.
  const within = (event, ms) => actedAt !== null && event.timeStamp - actedAt < ms;

  function swallow(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  function onClick(event) {
    const near = place && Math.hypot(event.clientX - place.x, event.clientY - place.y) < SAME_PLACE_PIXELS;
    // `detail` counts clicks by the system's own idea of a double click, which may be slower than ours.
    if (near && (within(event, DOUBLE_MS) || (actedAt !== null && event.detail === 2))) return swallow(event);
    [place, actedAt] = [{ x: event.clientX, y: event.clientY }, null];
  }

  function onKey(event) {
    if (MODIFIERS.includes(event.key)) return;
    const isEnter = event.key === "Enter";
    if ((isEnter || answers(event)) && (event.repeat || within(event, isEnter ? DOUBLE_MS : GLANCE_MS))) {
      // A key that chatters gives one answer, however long it goes on.
      if (!isEnter && actedAt !== null) actedAt = Math.max(actedAt, event.timeStamp);
      return swallow(event);
    }
    [place, actedAt] = [null, null];
  }

  addEventListener("click", onClick, { signal, capture: true });
  addEventListener("keydown", onKey, { signal, capture: true });
  return () => (actedAt = performance.now());
}
