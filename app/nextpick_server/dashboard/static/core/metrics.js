// What a model is measured by, under the service's codes.

import { h } from "./dom.js";
import { percent } from "./format.js";

const inPercent = (share) => percent(share, 1);

const METRICS = {
  accuracy: { title: "Accuracy", unit: "accuracy" },
  span_f1: { title: "Span F1", unit: "span F1" },
  micro_f1: { title: "F1", unit: "F1" },
  r_squared: { title: "R²", unit: "R²", format: (value) => value.toFixed(3) },
};

export const metricOf = (code) => ({ title: code, unit: code, format: inPercent, ...METRICS[code] });
export const score = (value, metric) => `${metricOf(metric).format(value)} ${metricOf(metric).unit}`;

/** An estimate: its value, then its 95% interval. */
export function interval(estimate, format = inPercent, unit = "") {
  if (!estimate) return "–";
  return [
    format(estimate.value),
    unit,
    h("small.muted", ` (${format(estimate.low)} to ${format(estimate.high)})`),
  ];
}
