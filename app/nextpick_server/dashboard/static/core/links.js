// The addresses of the pages.

import { withQuery } from "./api.js";
import { fill, h } from "./dom.js";

export const poolLink = (name, tab) => `#/pools/${encodeURIComponent(name)}${tab ? `/${tab}` : ""}`;
/** Empty `filters` are left out. */
export const itemsLink = (name, filters = {}) =>
  withQuery(
    poolLink(name, "browse"),
    Object.fromEntries(Object.entries(filters).filter(([, value]) => value !== "")),
  );
export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;
export const jobsLink = (filters = {}) => withQuery("#/jobs", filters);
export const timingsLink = (filters = {}) => withQuery("#/timings", filters);

/** Each of `links` is a text and an address. */
export function navigation(links, current) {
  const link = ([text, href]) => h("a", { href, "aria-current": text === current && "page" }, text);
  return links.filter(Boolean).map(link);
}

export function showMainNavigation(current, { reads = true } = {}) {
  const links = [
    ["Pools", "#/"],
    reads && ["Jobs", jobsLink()],
    reads && ["Timings", timingsLink()],
    ["API", "docs"],
  ];
  fill(document.querySelector(".top nav"), navigation(links, current));
}
