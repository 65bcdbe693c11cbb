// What the random samples say of the sources of suggestions, and of the classes in the whole pool.

import { h } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { interval } from "../core/metrics.js";
import { badge, card, table, tableCard } from "../core/widgets.js";

export const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;

/** Its table scrolls, since it may have a row for each class. */
export const shortTableCard = (title, hint, columns, rows) =>
  rows.length > 0 && card(title, hint, h("div.short", table(title, columns, rows)));

export function sourcesCard({ sources }) {
  const columns = [
    ["Source", (one) => h("bdi", one.source), "wraps"],
    ["Suggestions", (one) => count(one.suggestions), "number extra"],
    sources.some((one) => one.errors) && ["No class", (one) => count(one.errors), "number extra"],
    ["Sampled", (one) => count(one.sampled), "number extra"],
    ["Accuracy", (one) => interval(one.accuracy), "number"],
    ["Agrees with labels", (one) => `${percent(one.agreement)} of ${count(one.labelled)}`, "number extra"],
  ];
  const hint = sources.some((one) => one.accuracy)
    ? "Accuracy is from random samples, with 95% intervals. Agreement counts picked labels too."
    : "Accuracy needs a random sample: a holdout, a control or an audit.";
  return tableCard("Suggestions", hint, columns, sources);
}

export function comparisonsCard({ comparisons }) {
  const columns = [
    ["Ahead", (one) => h("bdi", one.source), "wraps"],
    ["Behind", (one) => h("bdi", one.other), "wraps"],
    ["Items", (one) => count(one.items), "number extra"],
    ["Lead, in points", (one) => interval(one.advantage, points), "number"],
    ["Verdict", (one) => (one.verdict === "better" ? badge("Better", "good") : badge("Not clear yet"))],
  ];
  return shortTableCard("Which source is better?", "On the items that both answered", columns, comparisons);
}

export function sharesCard({ class_shares: shares }) {
  const columns = [
    ["Class", (one) => h("bdi", one.class), "wraps"],
    ["Share", (one) => interval(one.share), "number"],
  ];
  const largestFirst = shares.toSorted((a, b) => b.share.value - a.share.value);
  const hint = "Labelled or not, estimated from random samples with 95% intervals";
  return shortTableCard("Classes in the whole pool", hint, columns, largestFirst);
}
