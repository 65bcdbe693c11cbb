// Each annotator's spans or boxes on a copy of the item. Those that all of them gave recede.

import { boxMark, canvas, colourOf, extentOf, markedText } from "../core/annotations.js";
import { fill, h } from "../core/dom.js";
import { itemView } from "../core/item.js";
import { inWords } from "../core/label.js";
import { taskOf } from "../core/tasks.js";

const LEAST_OVERLAP = 0.5;

const asBox = (part) =>
  "start" in part ? { x: part.start, width: part.end - part.start, y: 0, height: 1 } : part;

/** Intersection over union, by which the service also decides what agrees. */
function overlap(a, b) {
  const shared = (at, length) =>
    Math.max(0, Math.min(a[at] + a[length], b[at] + b[length]) - Math.max(a[at], b[at]));
  const both = shared("x", "width") * shared("y", "height");
  return both / (a.width * a.height + b.width * b.height - both);
}

function marked(pool, data, parts, look) {
  if (taskOf(pool).label === "boxes") {
    const boxes = (image) => parts.map((box) => boxMark(box, extentOf(pool, data, image), look));
    return itemView(data, { frame: (image) => canvas(image, () => boxes(image)) });
  }
  const view = itemView(data);
  const paragraph = view.querySelector(":scope > p");
  if (typeof data?.text === "string")
    fill(paragraph, markedText([...data.text], parts, look)).classList.add("marked");
  return view;
}

export function partsEvidence(pool, { data, votes }) {
  const matches = (a, b) => a.label === b.label && overlap(asBox(a), asBox(b)) >= LEAST_OVERLAP;
  const agreed = (part) => votes.every((vote) => vote.label.some((other) => matches(part, other)));
  const look = (part) => ({ colour: colourOf(pool.classes, part.label), state: agreed(part) && "agreed" });
  const opinion = ({ annotator, label }) =>
    h(
      "figure",
      h("figcaption", h("bdi", annotator ?? "Label"), h("span.muted", inWords(label))),
      marked(pool, data, label, look),
    );
  return h("div.opinions", votes.map(opinion));
}
