// Shows what an item holds.

import { h } from "./dom.js";
import { asText } from "./format.js";
import { button, facts, notice } from "./widgets.js";
import { enlarge } from "./zoom.js";

const ORIGINS = document.documentElement.dataset.imageOrigins.split(" ").filter(Boolean);
const SMALL_IMAGE_PIXELS = 128;
const LONG_TEXT_CHARACTERS = 400;

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

function allowed(url) {
  return ORIGINS.some((origin) => {
    const { protocol, host } = new URL(origin.replace("*", "any"));
    const matches = origin.includes("*") ? url.host.endsWith(host.slice("any".length)) : url.host === host;
    return url.protocol === protocol && matches;
  });
}

/** Why the browser must not, or cannot, load an image. */
function obstacle(source) {
  if (/^data:image\//i.test(source)) return null;
  if (!/^https?:\/\//i.test(source) || !URL.canParse(source)) {
    return "A browser cannot load this image. Give it as a data: URI, or as an address that starts with https://.";
  }
  const url = new URL(source);
  if (allowed(url)) return null;
  return `Images from ${url.origin} are not shown. The operator can allow them with NEXTPICK_IMAGE_ORIGINS.`;
}

function enlargeable(image) {
  const open = () => enlarge(image.src, { pixelated: image.matches(".small") });
  return button(image, open, { class: "picture", "aria-label": "Enlarge the image" });
}

function picture(source, frame) {
  const note = (text) => notice("warn", [text, h("code.source", shortened(source, 200))]);
  const reason = obstacle(source);
  if (reason) return note(reason);
  const image = h("img", {
    alt: "The item's image",
    onload: () => image.classList.toggle("small", image.naturalWidth < SMALL_IMAGE_PIXELS),
    onerror: () => framed.replaceWith(note("This image could not be loaded.")),
    src: source,
  });
  const framed = frame(image);
  return framed;
}

/** The image starts to load at once, also while the element is not on the page. `frame` wraps it. */
export function itemView(data, { brief = false, frame = brief ? (image) => image : enlargeable } = {}) {
  const { text, image, image_width, image_height, ...rest } = data ?? {};
  const clip = (value) => (brief ? shortened(asText(value), 220) : asText(value));
  const others = Object.entries(rest).map(([name, value]) => [name, clip(value)]);
  const hasMain = text != null || image != null;
  return h(
    "div.item",
    { class: brief ? "brief" : JSON.stringify([text, rest]).length > LONG_TEXT_CHARACTERS && "long" },
    image != null && picture(asText(image), frame),
    text != null && h("p", { dir: "auto" }, clip(text)),
    others.length > 0 && !(brief && hasMain) && facts(brief ? others.slice(0, 3) : others),
    !hasMain &&
      !others.length &&
      !brief &&
      h("div.muted", "This item has no text or image. Only its id is known."),
  );
}
