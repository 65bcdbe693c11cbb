// An answer brings the next item up at once, so the second half of a double click, tap or Enter would answer
// an item that nobody has seen.

export const REPEAT_MS = 400;
const SAME_PLACE_PIXELS = 40;

/** Returns a function to call whenever an action has put something new where the last click or key went. */
export function guardRepeats(signal) {
  let [place, actedAt] = [null, null];
  const justActed = () => actedAt !== null && performance.now() - actedAt < REPEAT_MS;

  function swallow(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  function onClick(event) {
    const near = place && Math.hypot(event.clientX - place.x, event.clientY - place.y) < SAME_PLACE_PIXELS;
    // `detail` counts clicks by the system's own idea of a double click, which may be slower than ours.
    if (near && (justActed() || (actedAt !== null && event.detail === 2))) return swallow(event);
    [place, actedAt] = [{ x: event.clientX, y: event.clientY }, null];
  }

  function onKey(event) {
    if (event.key === "Enter" && (event.repeat || justActed())) return swallow(event);
    [place, actedAt] = [null, null];
  }

  addEventListener("click", onClick, { signal, capture: true });
  addEventListener("keydown", onKey, { signal, capture: true });
  return () => (actedAt = performance.now());
}
