// What the pages of one pool share.

import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { navigation, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { empty, heading, loading, notice } from "../core/widgets.js";

/** Each tab has one page or several. A page is its title, its address and the scope that it needs. */
const TABS = {
  Overview: [["Overview", "", "read"]],
  Label: [["Label", "label", "annotate"]],
  Items: [
    ["List", "browse", "read"],
    ["Map", "map", "read"],
  ],
  Groups: [["Groups", "groups", "read"]],
  Review: [["Review", "review", "read"]],
  Results: [["Results", "results", "read"]],
  Settings: [
    ["Settings", "settings", "write"],
    ["Team", "team", "admin"],
  ],
};

/** `current` is the title of a page. */
export function poolFrame(name, current, actions) {
  const link = ([title, page]) => [title, poolLink(name, page)];
  const tabs = Object.entries(TABS)
    .map(([tab, pages]) => [tab, pages.filter(([, , scope]) => may(scope)).map(link)])
    .filter(([, pages]) => pages.length);
  const [open, views = []] = tabs.find(([, pages]) => pages.some(([title]) => title === current)) ?? [];
  const add = may("write") && h("a.button", { href: poolLink(name, "items") }, "Add items");
  const firstPages = tabs.map(([tab, [[, href]]]) => [tab, href]);
  return [
    heading(name, { actions: actions ?? add }),
    may("read") && h("nav.tabs", { "aria-label": "Pool" }, navigation(firstPages, open)),
    views.length > 1 && h("nav.views", { "aria-label": open }, navigation(views, current)),
  ];
}

/** Follows a view that a worker computes: closely while its job runs. */
export function watchComputed(signal, name, view, query) {
  return watch(
    signal,
    (latest) => (latest?.job ? 1 : 8),
    () => get(`${poolPath(name)}/${view}`, query),
  );
}

/** Shows the view's result with `render`, or why there is none. Only a new result is drawn anew. */
export function computed(source, noun, render) {
  return source.view(
    ({ result, obstacle }) => {
      if (result)
        return [
          obstacle && notice("warn", `The ${noun} could not be brought up to date. ${obstacle}`),
          render(result),
        ];
      return h(
        "div.card",
        obstacle ? empty(`No ${noun} yet`, obstacle) : loading(`A worker is computing the ${noun}…`),
      );
    },
    ({ result, error, notices }) => ({ result, obstacle: error ?? notices[0]?.message }),
  );
}

export function freshness(source) {
  return source.view(
    ({ computed_at, job, stale }) =>
      computed_at &&
      h(
        "p.muted.footnote",
        "Computed ",
        ago(computed_at),
        job ? " · updating…" : stale && " · the pool has changed since",
      ),
    ({ computed_at, job, stale, notices }) => ({ computed_at, job: !notices.length && job, stale }),
    { quiet: true },
  );
}
