// Draws spans on their text and boxes on their image. `look(part)` gives a part's `colour` and CSS `state`.

import { fill, h } from "./dom.js";

const SERIES = 7;
const GOLDEN_ANGLE = 137.5;

export function colourOf(classes, name) {
  const index = classes.indexOf(name);
  if (index < 0) return "var(--muted)";
  return index < SERIES ? `var(--series-${index})` : `oklch(0.62 0.15 ${(index * GOLDEN_ANGLE) % 360})`;
}

/** The text as a list of elements. Offsets count code points, so `characters` is `[...text]`. */
export function markedText(characters, spans, look, selection = null) {
  const edges = [...spans, ...(selection ? [selection] : [])].flatMap(({ start, end }) => [start, end]);
  const cuts = [...new Set([0, characters.length, ...edges])].sort((a, b) => a - b);
  const starting = Map.groupBy(spans, (span) => span.start);
  let open = [];
  return cuts.slice(1).flatMap((end, index) => {
    const start = cuts[index];
    open = [...open, ...(starting.get(start) ?? [])].sort((a, b) => a.end - a.start - (b.end - b.start));
    const { colour, state } = open.length ? look(open[0]) : {};
    const style = colour && { "--colour": colour, "--outer": open[1] ? look(open[1]).colour : "transparent" };
    const attributes = { class: state, style, "data-start": start };
    const piece = h(open.length ? "mark" : "span", attributes, characters.slice(start, end).join(""));
    if (selection && selection.start <= start && start < selection.end) piece.classList.add("selected");
    const ended = open.filter((span) => span.end <= end);
    open = open.filter((span) => span.end > end);
    return [piece, ...ended.map((span) => tag(span, look))];
  });
}

function tag(part, look) {
  const { colour, state } = look(part);
  return h("bdi.tag", { class: state, style: { "--colour": colour } }, part.label ?? "no class");
}

/** The width and height of an image in the unit of the pool's boxes. */
export function extentOf({ box_unit }, data, image) {
  const whole = { fraction: 1, percent: 100 }[box_unit];
  if (whole) return { width: whole, height: whole };
  return { width: data.image_width ?? image.naturalWidth, height: data.image_height ?? image.naturalHeight };
}

export function place(element, box, extent) {
  const share = (length, side) => `${(100 * length) / extent[side]}%`;
  Object.assign(element.style, {
    left: share(box.x, "width"),
    top: share(box.y, "height"),
    width: share(box.width, "width"),
    height: share(box.height, "height"),
  });
  return element;
}

export function boxMark(box, extent, look) {
  const { colour, state } = look(box);
  const element = h("div.box", { class: state, style: { "--colour": colour } }, tag(box, look));
  element.classList.toggle("at-top", box.y < 0.05 * extent.height);
  element.classList.toggle("at-right", box.x > 0.8 * extent.width);
  return place(element, box, extent);
}

/** An element of the image's shape, with an `.overlay` that `boxes()` fills once it has loaded. */
export function canvas(image, boxes = () => []) {
  const layer = h("div.overlay");
  const element = h("div.canvas", image, layer);
  image.draggable = false;
  image.addEventListener("load", () => {
    element.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
    fill(layer, boxes());
  });
  return element;
}
