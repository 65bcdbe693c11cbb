// What the charts share: size, colours, legend and tooltip.

import { fill, h } from "../core/dom.js";

export const PALETTE_SIZE = 8;
const GOLDEN_ANGLE = 137.508;

/** As many colours as are wanted, with neighbours far apart in hue and lightness. */
export const spreadColour = (index) =>
  `oklch(${[62, 72, 55][index % 3]}% 0.16 ${(index * GOLDEN_ANGLE + 265) % 360})`;
export const colour = (index) => (index < PALETTE_SIZE ? `var(--series-${index})` : spreadColour(index));
export const swatch = (paint, shape) => h("span.swatch", { class: shape, style: { "--paint": paint } });

/** Each of `entries` is a name, a colour and, if wanted, a shape. */
export function legend(entries) {
  return h(
    "ul.legend",
    entries.map(([name, paint, shape]) => h("li", swatch(paint, shape), h("bdi", name))),
  );
}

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

/** Calls `point(x, y)` on hover and on tap. A finger that lifts leaves the tooltip up. */
export function onPointing(element, point, leave) {
  function located(event) {
    const box = element.getBoundingClientRect();
    point(event.clientX - box.left, event.clientY - box.top, event);
  }
  element.addEventListener("pointermove", located);
  element.addEventListener("pointerdown", located);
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
