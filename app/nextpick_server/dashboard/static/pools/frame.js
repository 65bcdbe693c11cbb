// What the pages of one pool share.

import { get, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { jobsLink, navigation, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { empty, heading, loading, notice } from "../core/widgets.js";

export function poolFrame(name, current, actions) {
  const [reads, writes] = [may("read"), may("write")];
  const tabs = [
    reads && ["Overview", poolLink(name)],
    may("annotate") && ["Label", poolLink(name, "label")],
    reads && ["Results", poolLink(name, "results")],
    reads && ["Review", poolLink(name, "review")],
    writes && ["Search", poolLink(name, "search")],
    reads && ["Map", poolLink(name, "map")],
    writes && ["Add items", poolLink(name, "items")],
    writes && ["Settings", poolLink(name, "settings")],
    may("admin") && ["Team", poolLink(name, "team")],
    reads && ["Jobs", jobsLink({ pool: name })],
  ];
  return [
    heading(name, { actions }),
    reads && h("nav.tabs", { "aria-label": "Pool" }, navigation(tabs, current)),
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
