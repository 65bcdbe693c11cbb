// Thousands of points on a canvas: faint ones, solid ones and ringed ones.

import { h } from "../core/dom.js";
import { followWidth, onArrows, onPointing, placeIn, tooltip } from "./frame.js";
import { linear } from "./scales.js";

const PADDING = 16;
const LEAST_DRAG = 12;
const LOOKS = {
  faint: { radius: 2.6, alpha: 0.32, pull: 0 },
  solid: { radius: 3.8, alpha: 1, pull: 2 },
  ringed: { radius: 5.2, alpha: 1, pull: 5 },
};

/**
 * A point has `x` and `y` from 0 to 1, a `look` and a `paint`; later ones are drawn on top.
 * `describe(point)` gives its tooltip, and the arrow keys go through the points of `tour`.
 * `open(point)` is called for a click, a tap or Enter. `place.id` is the point in hand, and outlives the chart.
 * `enclose(corners)` is called when a rectangle has been dragged with the mouse.
 */
export function scatter({ label, points, tour, describe, open, enclose, place, signal }) {
  const [canvas, halo, tip] = [h("canvas"), h("div.halo", { hidden: true }), tooltip()];
  const region = h("div.region", { hidden: true });
  const attributes = { tabindex: 0, role: "group", "aria-label": label, "data-key": "scatter" };
  const chart = h("div.chart.scatter", attributes, canvas, halo, region, tip.element);
  let toX, toY, active, from;

  function draw() {
    const { clientWidth: width, clientHeight: height } = chart;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    toX = linear([0, 1], [PADDING, width - PADDING]);
    toY = linear([0, 1], [height - PADDING, PADDING]);
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(chart);
    const size = Math.min(1, Math.max(0.65, width / 800));
    pen.scale(devicePixelRatio, devicePixelRatio);
    [pen.strokeStyle, pen.lineWidth] = [style.color, 1.6 * size];
    for (const { x, y, look, paint } of points) {
      // A canvas does not know the style sheet's variables.
      pen.fillStyle = paint.startsWith("var(") ? style.getPropertyValue(paint.slice(4, -1)) : paint;
      pen.globalAlpha = LOOKS[look].alpha;
      pen.beginPath();
      pen.arc(toX(x), toY(y), LOOKS[look].radius * size, 0, 2 * Math.PI);
      pen.fill();
      if (look === "ringed") pen.stroke();
    }
    active = undefined;
    activate(points.find((point) => point.id === place.id));
  }

  function activate(point) {
    if (point === active || !toX) return;
    [active, place.id] = [point, point?.id];
    halo.hidden = !point;
    if (!point) return tip.hide();
    const [left, top] = [toX(point.x), toY(point.y)];
    Object.assign(halo.style, { left: `${left}px`, top: `${top}px` });
    const show = (content) => active === point && chart.isConnected && tip.show(left, top, content);
    show(describe(point, show));
  }

  function nearest(left, top, { pointerType }) {
    let [found, least] = [undefined, pointerType === "mouse" ? 10 : 24];
    for (const point of points) {
      const distance = Math.hypot(toX(point.x) - left, toY(point.y) - top) - LOOKS[point.look].pull;
      if (distance <= least) [found, least] = [point, distance];
    }
    activate(found);
  }

  function drag(event) {
    if (!from || !event.buttons) return;
    const [x, y] = placeIn(chart, event);
    const [width, height] = [Math.abs(x - from[0]), Math.abs(y - from[1])];
    region.hidden = Math.min(width, height) < LEAST_DRAG;
    const sides = { left: Math.min(x, from[0]), top: Math.min(y, from[1]), width, height };
    for (const [side, pixels] of Object.entries(sides)) region.style[side] = `${pixels}px`;
    if (!region.hidden) chart.setPointerCapture(event.pointerId);
  }

  function drop(event) {
    const shareOf = (pixels, to) => (pixels - to(0)) / (to(1) - to(0));
    if (!region.hidden) {
      activate(undefined);
      enclose([from, placeIn(chart, event)].flatMap(([x, y]) => [shareOf(x, toX), shareOf(y, toY)]));
    }
    [from, region.hidden] = [null, true];
  }

  // A finger that drags scrolls the page.
  chart.addEventListener(
    "pointerdown",
    (event) => (from = event.pointerType === "mouse" && placeIn(chart, event)),
  );
  chart.addEventListener("pointermove", drag);
  chart.addEventListener("pointerup", drop);
  // A chart that is being replaced loses the focus too, so the verdict waits until it has gone.
  const leave = () => queueMicrotask(() => chart.isConnected && activate(undefined));
  chart.addEventListener("click", () => active && open(active));
  chart.addEventListener("keydown", ({ key }) => key === "Enter" && active && open(active));
  onPointing(chart, nearest, leave);
  onArrows(chart, (direction) => activate(tour.at((tour.indexOf(active) + direction) % tour.length)), leave);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw, { signal });
  return Object.assign(followWidth(chart, draw), { activate });
}
