// What a model is measured by, under the service's codes.

import { h } from "./dom.js";
import { percent } from "./format.js";

const inPercent = (share) => percent(share, 1);

const METRICS = {
  accuracy: { title: "Accuracy", unit: "accuracy" },
  span_f1: { title: "Span F1", unit: "span F1" },
  micro_f1: { title: "F1", unit: "F1" },
  r_squared: { title: "R²", unit: "of the variance explained (R²)" },
};

export const metricOf = (code) => METRICS[code] ?? { title: code, unit: code };
export const score = (value, metric) => `${inPercent(value)} ${metricOf(metric).unit}`;

/** An estimate: its value, then its 95% interval. */
export function interval(estimate, format = inPercent, unit = "") {
  if (!estimate) return "–";
  return [
    format(estimate.value),
    unit,
    h("small.muted", ` (${format(estimate.low)} to ${format(estimate.high)})`),
  ];
}
