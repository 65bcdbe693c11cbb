// Shows an image over the whole screen, and larger still on a click.

import { h } from "./dom.js";
import { closeButton, openDialog } from "./widgets.js";

const CLOSER = 3;

export function enlarge(source, { pixelated }) {
  const image = h("img", {
    src: source,
    alt: "The item's image",
    class: pixelated && "small",
    onclick: zoom,
  });
  const pane = h("div.scrolls", { tabindex: 0, role: "group", "aria-label": "The image" }, image);
  openDialog("enlarged", "The image, enlarged", closeButton(), pane);

  function zoom({ clientX, clientY }) {
    const scale = image.style.width ? "" : `${100 * CLOSER}%`;
    Object.assign(image.style, { width: scale, height: scale });
    pane.scrollTo(clientX * (CLOSER - 1), clientY * (CLOSER - 1));
  }
}
