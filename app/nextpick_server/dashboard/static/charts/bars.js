import { h } from "../core/dom.js";

const width = (share) => `${100 * share}%`;

/** A row has `name`, `value`, `text` and perhaps `paint` and `href`. */
export function barList(label, rows) {
  const most = rows.reduce((largest, row) => Math.max(largest, row.value), 0) || 1;
  const bar = ({ name, value, text, paint, href }) =>
    h(
      "li",
      h("bdi", { title: name }, href ? h("a", { href }, name) : name),
      h(
        "span.track",
        h("span", { style: { width: width(value / most), ...(paint && { background: paint }) } }),
      ),
      h("span.number", text),
    );
  return h("ul.bars.scrolls", { tabindex: 0, "aria-label": label, "data-key": label }, rows.map(bar));
}

/** One bar in parts. A part has `value` and `paint`. */
export function stackedBar(label, parts) {
  const total = parts.reduce((sum, part) => sum + part.value, 0) || 1;
  const piece = ({ value, paint }) =>
    h("span", { style: { width: width(value / total), background: paint } });
  return h("span.stack", { role: "img", "aria-label": label, title: label }, parts.map(piece));
}
