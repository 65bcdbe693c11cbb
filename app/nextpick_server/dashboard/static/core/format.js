import { h } from "./dom.js";

const NONE = "–";
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export const count = (value) => (value == null ? NONE : Math.round(value).toLocaleString("en"));
const plural = (noun) => noun + (/[sx]$/.test(noun) ? "es" : "s");
export const counted = (value, one, many = plural(one)) => `${count(value)} ${value === 1 ? one : many}`;
export const percent = (share, digits = 0) => (share == null ? NONE : `${(100 * share).toFixed(digits)}%`);
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
/** Leaves out the parts that are false or empty. */
export const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
export const firstFew = (names, most, all = names.length) =>
  names.slice(0, most).join(", ") + (all > most ? ", …" : "");
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const shortId = (id) => id.slice(0, 8);

/** Any JSON value, briefly. */
export function figure(value) {
  if (value == null) return NONE;
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return String(value);
  return Number.isInteger(value) ? count(value) : String(Number(value.toPrecision(3)));
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds === 0) return "0 s";
  if (seconds < 0.0005) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200
    ? `${Number((seconds / 60).toFixed(1))} min`
    : `${Number((seconds / 3600).toFixed(1))} h`;
}

function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds < 5) return "just now";
  const [unit, size] = UNITS.find(([, length]) => seconds >= length);
  return relative.format(-Math.floor(seconds / size), unit);
}

/** An element that keeps saying how long ago `time` was. */
export const ago = (time) => (time ? h("time", { datetime: time, title: moment(time) }, age(time)) : NONE);

setInterval(() => {
  for (const element of document.querySelectorAll("time")) element.textContent = age(element.dateTime);
}, 5000);
