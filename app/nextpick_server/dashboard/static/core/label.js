// A label of any task: a class, a number, or a list of classes, spans or boxes.

import { count } from "./format.js";

const isPart = (value) => typeof value === "object";

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export function classesOf(label) {
  const names = [label ?? []].flat().map((one) => (isPart(one) ? one.label : one));
  return names.filter((name) => typeof name === "string");
}

/** `names` is a Map from old name to new. */
export function renamed(label, names) {
  if (label == null) return label;
  if (Array.isArray(label)) return [...new Set(label.map((one) => renamed(one, names)))];
  return isPart(label) ? { ...label, label: renamed(label.label, names) } : (names.get(label) ?? label);
}

export function inWords(label) {
  // A mean of votes, such as that of 0.1 and 0.2, has the noise of binary fractions.
  if (typeof label === "number") return String(Number(label.toPrecision(15)));
  if (!Array.isArray(label)) return String(label);
  if (!label.some(isPart)) return label.join(", ") || "none";
  const byClass = Map.groupBy(label, (part) => part.label ?? "mask");
  return [...byClass].map(([name, parts]) => `${count(parts.length)} ${name}`).join(", ");
}
