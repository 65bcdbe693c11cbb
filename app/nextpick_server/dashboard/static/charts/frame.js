// What the charts share: size, colours, legend and tooltip.

import { fill, h, listOf } from "../core/dom.js";

export const PALETTE_SIZE = 8;
const GOLDEN_ANGLE = 137.508;

/** As many colours as are wanted, with neighbours far apart in hue and lightness. */
export const spreadColour = (index) =>
  `oklch(${[62, 72, 55][index % 3]}% 0.16 ${(index * GOLDEN_ANGLE + 265) % 360})`;
export const colour = (index) => (index < PALETTE_SIZE ? `var(--series-${index})` : spreadColour(index));
export const swatch = (paint, shape) => h("span.swatch", { class: shape, style: { "--paint": paint } });

/** Each of `entries` is a name, a colour and, if wanted, a shape. */
export const legend = (entries) =>
  listOf("ul.legend", entries, ([name, paint, shape]) => [swatch(paint, shape), h("bdi", name)]);

/** Calls `draw(width)` whenever the element has a new width, so that text keeps its size on any screen. */
export function followWidth(element, draw) {
  let drawn;
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) return observer.disconnect();
    if (element.clientWidth && element.clientWidth !== drawn) draw((drawn = element.clientWidth));
  });
  observer.observe(element);
  return element;
}

/** A box beside a point of its parent, kept inside the parent. */
export function tooltip() {
  const element = h("div.tooltip", { hidden: true, role: "status" });
  function show(x, y, ...content) {
    fill(element, content).hidden = false;
    const { clientWidth, clientHeight } = element.parentElement;
    const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
    element.style.left = `${beside(x, element.offsetWidth, clientWidth)}px`;
    element.style.top = `${beside(y, element.offsetHeight, clientHeight)}px`;
  }
  return { element, show, hide: () => (element.hidden = true) };
}

/** Where a pointer's event lies, from the element's top left corner. */
export function placeIn(element, { clientX, clientY }) {
  const box = element.getBoundingClientRect();
  return [clientX - box.left, clientY - box.top];
}

/** Calls `point(x, y)` on hover and on tap. A finger that lifts leaves the tooltip up. */
export function onPointing(element, point, leave) {
  for (const type of ["pointermove", "pointerdown"]) {
    element.addEventListener(type, (event) => point(...placeIn(element, event), event));
  }
  element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && leave());
}

/** Calls `step(1)` or `step(-1)` for the arrow keys. */
export function onArrows(element, step, leave) {
  element.addEventListener("keydown", (event) => {
    const direction = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (direction) step(direction);
    if (event.key === "Escape") leave();
  });
  element.addEventListener("blur", leave);
}
