// What the pages of one pool share.

import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { navigation, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { emptyCard, heading, linkButton, loading, notice } from "../core/widgets.js";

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
  const add = may("write") && linkButton("Add items", poolLink(name, "items"));
  const firstPages = tabs.map(([tab, [[, href]]]) => [tab, href]);
  return [
    heading(name, { actions: actions ?? add }),
    may("read") && h("nav.tabs", { "aria-label": "Pool" }, navigation(firstPages, open)),
    views.length > 1 && h("nav.views", { "aria-label": open }, navigation(views, current)),
  ];
}

/** The pool, and its first items as a `sample` of what they hold. */
export async function withSample(name, limit = 1) {
  const [pool, { data }] = await Promise.all([
    get(poolPath(name)),
    get(`${poolPath(name)}/items`, { limit }),
  ]);
  return { pool, sample: data };
}

/** Follows a view that a worker computes: closely while its job runs. */
export function watchComputed(signal, name, view, query) {
  const pause = (latest) => (latest?.job ? 1 : 8);
  return watch(signal, pause, () => get(`${poolPath(name)}/${view}`, query));
}

/** Shows the view's result with `render`, or why there is none. Only a new result is drawn anew. */
export function computed(source, noun, render) {
  function draw({ result, obstacle }) {
    if (result) {
      const warning = obstacle && notice("warn", `The ${noun} could not be brought up to date. ${obstacle}`);
      return [warning, render(result)];
    }
    if (obstacle) return emptyCard(`No ${noun} yet`, obstacle);
    return h("div.card", loading(`A worker is computing the ${noun}…`));
  }
  return source.view(draw, ({ result, error, notices }) => ({
    result,
    obstacle: error ?? notices[0]?.message,
  }));
}

export function freshness(source) {
  function part({ computed_at, job, stale, notices }) {
    const state = job && !notices.length ? " · updating…" : stale && " · the pool has changed since";
    return { computed_at, state };
  }
  const draw = ({ computed_at, state }) =>
    computed_at && h("p.muted.footnote", "Computed ", ago(computed_at), state);
  return source.quietView(draw, part);
}
