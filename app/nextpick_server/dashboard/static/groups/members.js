// All the items of one group, to leave out those that do not belong.

import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { form } from "../core/forms.js";
import { loaded, morePages } from "../core/live.js";
import { sheet } from "../core/widgets.js";
import { hasImage, inBrief } from "../items/summary.js";

const PAGE_SIZE = 60;

/** `onSave` gets the ids that are left out, which were those of `before`. */
export function openMembers(name, group, before, onSave) {
  const leftOut = new Set(before);
  const page = (cursor) => get(`${poolPath(name)}/items`, { group, cursor, limit: PAGE_SIZE });

  function entry(item) {
    const onchange = ({ target }) => (target.checked ? leftOut.delete(item.id) : leftOut.add(item.id));
    const box = h("input", { type: "checkbox", checked: !leftOut.has(item.id), onchange });
    return h("li", h("label.toggle", box, inBrief(item)));
  }

  function render(first) {
    const list = h("ul.members", { class: first.data.some(hasImage) && "gallery" });
    const more = morePages(first, page, (items) => list.append(...items.map(entry)));
    return [h("p.muted", "Untick the items that do not belong. They get no suggestion."), list, more];
  }

  async function save() {
    await onSave([...leftOut]);
    dialog.close();
  }
  const dialog = sheet(`Group ${group}`, loaded(page, render), form("Save", save));
}
