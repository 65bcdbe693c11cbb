import { h } from "../core/dom.js";
import { sum } from "../core/format.js";

const width = (share) => `${100 * share}%`;

/** A row has `name`, `value`, `text` and perhaps `paint` and `href`. */
export function barList(label, rows) {
  const most = rows.reduce((largest, row) => Math.max(largest, row.value), 0) || 1;
  function bar({ name, value, text, paint, href }) {
    const filled = h("span", { style: { width: width(value / most), ...(paint && { background: paint }) } });
    const title = h("bdi", { title: name }, href ? h("a", { href }, name) : name);
    return h("li", title, h("span.track", filled), h("span.number", text));
  }
  return h("ul.bars.scrolls", { tabindex: 0, "aria-label": label, "data-key": label }, rows.map(bar));
}

/** One bar in parts. A part has `value` and `paint`. */
export function stackedBar(label, parts) {
  const total = sum(parts.map((part) => part.value)) || 1;
  const piece = ({ value, paint }) =>
    h("span", { style: { width: width(value / total), background: paint } });
  return h("span.stack", { role: "img", "aria-label": label, title: label }, parts.map(piece));
}
