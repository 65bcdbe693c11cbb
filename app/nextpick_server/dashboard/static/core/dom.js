// Builds elements. A string child always becomes a text node, so users' text is never parsed.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The policy forbids style attributes, but not the style object.
    else if (name === "style") for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.button", {href}, "Open")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : null;
  filled(element, attributes, rest);
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** A `ul` or `ol` with an `li` for each entry, whose content `render` gives. */
export function listOf(selector, entries, render) {
  const rows = entries.map((entry) => h("li", render(entry)));
  return h(selector, rows);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children. Lists are flattened; null, undefined and false are left out. */
export function fill(element, ...children) {
  const shown = (child) => child !== null && child !== undefined && child !== false;
  element.replaceChildren(...children.flat(Infinity).filter(shown));
  return element;
}

/** Changes text only when it differs, so that a screen reader does not repeat it. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
