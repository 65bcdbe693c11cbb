// How long rankings take, by strategy, over time and by phase.

import { colour, PALETTE_SIZE, swatch } from "../charts/frame.js";
import { lineChart } from "../charts/line.js";
import { timeTicks } from "../charts/scales.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, duration, moment } from "../core/format.js";
import { timingsLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { card, emptyCard, heading, table } from "../core/widgets.js";
import { filterBar, namesAt, phaseColour, phaseOrder } from "./parts.js";

const PERIODS = new Map([
  ["hour", { text: "Last hour", seconds: 3600, bucket: 60 }],
  ["", { text: "Last 24 hours", seconds: 86_400, bucket: 900 }],
  ["week", { text: "Last 7 days", seconds: 604_800, bucket: 10_800 }],
  ["month", { text: "Last 30 days", seconds: 2_592_000, bucket: 43_200 }],
]);
const WHOLE = { run: "whole run", queued: "queue wait" };
const spread = ["p50", "p95", "max"].map((name) => [
  name,
  (row) => duration(row[`${name}_seconds`]),
  "number",
]);

function clock(time) {
  const date = new Date(time);
  const midnight = !date.getHours() && !date.getMinutes();
  return date.toLocaleString(
    [],
    midnight ? { month: "short", day: "numeric" } : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  );
}

function overTime(title, phase, periods, strategies) {
  const point = ({ period_start, count: jobs, p50_seconds: median, p95_seconds: high }) => {
    const text = `p50 ${duration(median)}, p95 ${duration(high)}, ${counted(jobs, "job")}`;
    return { x: Date.parse(period_start), y: median, low: median, high, text };
  };
  const series = strategies.map((name, index) => ({
    name,
    paint: colour(index),
    dashed: index >= PALETTE_SIZE,
    points: periods.filter((row) => row.phase === phase && row.strategy === name).map(point),
  }));
  const x = { title: "", format: clock, describe: moment, ticks: timeTicks };
  return card(
    title,
    "Line: p50. Band: up to p95.",
    lineChart({ label: title, series, x, y: { format: duration, from: 0 } }),
  );
}

function strategyCard(strategy, rows) {
  const whole = Object.keys(WHOLE).flatMap((phase) => rows.filter((row) => row.phase === phase));
  const phases = rows.filter((row) => !whole.includes(row)).sort((a, b) => phaseOrder(a.phase, b.phase));
  const columns = [
    [
      "Phase",
      ({ phase }) => (phase in WHOLE ? h("strong", WHOLE[phase]) : [swatch(phaseColour(phase)), phase]),
    ],
    ["Jobs", (row) => count(row.count), "number extra"],
    ...spread,
  ];
  return card(
    strategy,
    counted(whole[0].count, "job"),
    table(`Times of ${strategy}`, columns, [...whole, ...phases]),
  );
}

function comparison(totals) {
  const runs = totals.filter((row) => row.phase === "run").toSorted((a, b) => a.p50_seconds - b.p50_seconds);
  const columns = [
    ["Strategy", (row) => row.strategy, "wraps"],
    ["Jobs", (row) => count(row.count), "number"],
    ...spread,
  ];
  return card("Strategies", "Run time, fastest first", table("Strategies by run time", columns, runs));
}

function describe([totals, periods]) {
  if (!totals.length) return emptyCard("No rankings in this period", "Only jobs that succeeded are counted.");
  const byStrategy = Map.groupBy(totals, (row) => row.strategy);
  const strategies = [...byStrategy.keys()];
  const chart = (title, phase) => overTime(title, phase, periods, strategies);
  const details = h(
    "div.pair",
    periods.length > 0 && [chart("Run time", "run"), chart("Queue wait", "queued")],
    strategies.map((name) => strategyCard(name, byStrategy.get(name))),
  );
  return h("div.flow", strategies.length > 1 && comparison(totals), details);
}

export function timingsPage({ signal, filters }) {
  const { seconds, bucket } = PERIODS.get(filters.period) ?? PERIODS.get("");
  function load() {
    const since = new Date(Date.now() - 1000 * seconds).toISOString();
    const query = { kind: "select", pool: filters.pool, strategy: filters.strategy, since };
    const rows = async (bucket_seconds) => (await get("timings", { ...query, bucket_seconds })).data;
    return Promise.all([rows(null), rows(bucket)]);
  }
  const fields = [
    ["period", "Period", [...PERIODS].map(([name, { text }]) => [name, text])],
    ["pool", "Pool", namesAt("pools")],
    ["strategy", "Strategy", namesAt("strategies")],
  ];
  return [
    heading("Timings"),
    h("div.flow", filterBar(filters, timingsLink, fields), watch(signal, 10, load).view(describe)),
  ];
}
