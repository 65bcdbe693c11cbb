// The geometry of boxes. `extent` is the image's width and height in their unit, and no box leaves it.

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export const area = (box) => box.width * box.height;
export const covers = (box, { x, y }) =>
  box.x <= x && x <= box.x + box.width && box.y <= y && y <= box.y + box.height;

/** The box with two opposite corners at these points. */
export function between(a, b, extent) {
  const [left, right] = [a.x, b.x].map((x) => clamp(x, 0, extent.width)).sort((p, q) => p - q);
  const [top, bottom] = [a.y, b.y].map((y) => clamp(y, 0, extent.height)).sort((p, q) => p - q);
  return { x: left, y: top, width: right - left, height: bottom - top };
}

export function moved(box, by, extent) {
  const x = clamp(box.x + by.x, 0, extent.width - box.width);
  return { ...box, x, y: clamp(box.y + by.y, 0, extent.height - box.height) };
}

/** `sides` has the initials of those that move: `n`, `e`, `s` and `w`. */
export function resized(box, sides, by, extent) {
  const shift = (side, axis) => (sides.includes(side) ? by[axis] : 0);
  const first = { x: box.x + shift("w", "x"), y: box.y + shift("n", "y") };
  const second = { x: box.x + box.width + shift("e", "x"), y: box.y + box.height + shift("s", "y") };
  return { ...box, ...between(first, second, extent) };
}

export function cropped(box, extent) {
  const end = { x: box.x + box.width, y: box.y + box.height };
  const whole = { x: 0, y: 0, ...extent };
  return covers(whole, box) && covers(whole, end) ? box : { ...box, ...between(box, end, extent) };
}

/** Rounds the edges, so that a box at the image's edge stays inside. */
export function rounded(box, decimals) {
  const round = (value) => Number(value.toFixed(decimals));
  const [x, y] = [round(box.x), round(box.y)];
  return { x, y, width: round(round(box.x + box.width) - x), height: round(round(box.y + box.height) - y) };
}
