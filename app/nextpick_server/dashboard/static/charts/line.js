// Lines over one axis, each with a band where its points have `low` and `high`.

import { fill, h, svg } from "../core/dom.js";
import { count } from "../core/format.js";
import { followWidth, legend, onArrows, onPointing, swatch, tooltip } from "./frame.js";
import { linear, roundTicks } from "./scales.js";

const MARGIN = { top: 10, right: 22, bottom: 42, left: 54 };

function drawSeries({ points, paint, dashed }, toX, toY) {
  const path = (some, field) => some.map((point) => `${toX(point.x)},${toY(point[field])}`).join(" ");
  const banded = points.filter((point) => point.low !== undefined);
  return svg(
    "g",
    { style: { color: paint } },
    svg("polygon", {
      class: banded.length > 1 ? "band" : "band alone",
      points: `${path(banded, "high")} ${path(banded.toReversed(), "low")}`,
    }),
    svg("polyline", { class: dashed ? "line dashed" : "line", points: path(points, "y") }),
    points.map((point) =>
      svg("circle", { cx: toX(point.x), cy: toY(point.y), r: points.length > 30 ? 1.5 : 3 }),
    ),
  );
}

/** An axis of whole numbers from 0. */
export const countAxis = (title) => ({
  title,
  format: count,
  ticks: (_, high, wanted) => roundTicks(0, high, wanted, 1),
});

/**
 * A series has `name`, `paint` and `points`, each with `x`, `y` and the `text` of its tooltip.
 * `x` has `title`, `format`, `ticks(low, high, wanted)` and perhaps `describe`; `y` has `format` and perhaps `from`.
 */
export function lineChart({ label, series, x, y, height = 260 }) {
  const points = series.flatMap((line) => line.points);
  const stops = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const values = points.flatMap((point) => [point.low ?? point.y, point.high ?? point.y]);
  const yTicks = roundTicks(y.from ?? Math.min(...values), Math.max(...values), 5);
  const floor = height - MARGIN.bottom;
  const toY = linear([yTicks[0], yTicks.at(-1)], [floor, MARGIN.top]);
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: floor, visibility: "hidden" });
  const drawing = svg("svg", { height, "aria-hidden": "true" });
  const tip = tooltip();
  const description = `${label}. The arrow keys read out its points.`;
  const chart = h(
    "div.chart",
    { tabindex: 0, role: "group", "aria-label": description, "data-key": label },
    drawing,
    tip.element,
  );
  let [toX, active] = [null, -1];

  function draw(width) {
    const right = width - MARGIN.right;
    const ticks = x.ticks(stops[0], stops.at(-1), Math.max(2, Math.floor(width / 100)));
    toX = linear([Math.min(stops[0], ...ticks), Math.max(stops.at(-1), ...ticks)], [MARGIN.left, right]);
    const text = (left, top, anchor, content) =>
      svg("text", { x: left, y: top, "text-anchor": anchor }, content);
    fill(
      drawing,
      yTicks.map((tick) => [
        svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: toY(tick), y2: toY(tick) }),
        text(MARGIN.left - 8, toY(tick) + 4, "end", y.format(tick)),
      ]),
      ticks.map((tick) => text(toX(tick), floor + 18, "middle", x.format(tick))),
      text((MARGIN.left + right) / 2, height - 4, "middle", x.title),
      cursor,
      series.map((line) => drawSeries(line, toX, toY)),
    );
  }

  function activate(index) {
    active = Math.max(0, Math.min(stops.length - 1, index));
    const at = stops[active];
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, toX(at));
    cursor.setAttribute("visibility", "visible");
    const rows = series.map(({ name, paint, points: own }) => {
      const point = own.find((candidate) => candidate.x === at);
      return point && h("div", swatch(paint), `${name}: ${point.text}`);
    });
    tip.show(toX(at), MARGIN.top, h("strong", (x.describe ?? x.format)(at)), rows);
  }

  function leave() {
    tip.hide();
    cursor.setAttribute("visibility", "hidden");
  }

  function nearest(left) {
    const gaps = stops.map((stop) => Math.abs(toX(stop) - left));
    activate(gaps.indexOf(Math.min(...gaps)));
  }

  onPointing(chart, nearest, leave);
  onArrows(chart, (direction) => activate(active + direction), leave);
  return [followWidth(chart, draw), legend(series.map(({ name, paint }) => [name, paint]))];
}
