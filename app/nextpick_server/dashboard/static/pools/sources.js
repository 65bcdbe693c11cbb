// What the random samples say of the sources of suggestions, and of the classes in the whole pool.

import { h } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { interval } from "../core/metrics.js";
import { badge, card, table } from "../core/widgets.js";

export const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;

export function sourcesCard({ sources }) {
  if (!sources?.length) return null;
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
  return card("Suggestions", hint, table("Suggestions", columns, sources));
}

export function comparisonsCard({ comparisons }) {
  if (!comparisons.length) return null;
  const title = "Which source is better?";
  const columns = [
    ["Ahead", (one) => h("bdi", one.source), "wraps"],
    ["Behind", (one) => h("bdi", one.other), "wraps"],
    ["Items", (one) => count(one.items), "number extra"],
    ["Lead, in points", (one) => interval(one.advantage, points), "number"],
    ["Verdict", (one) => (one.verdict === "better" ? badge("Better", "good") : badge("Not clear yet"))],
  ];
  return card(title, "On the items that both answered", h("div.short", table(title, columns, comparisons)));
}

export function sharesCard({ class_shares: shares }) {
  if (!shares.length) return null;
  const title = "Classes in the whole pool";
  const columns = [
    ["Class", (one) => h("bdi", one.class), "wraps"],
    ["Share", (one) => interval(one.share), "number"],
  ];
  const largestFirst = shares.toSorted((a, b) => b.share.value - a.share.value);
  return card(
    title,
    "Labelled or not, estimated from random samples with 95% intervals",
    h("div.short", table(title, columns, largestFirst)),
  );
}
