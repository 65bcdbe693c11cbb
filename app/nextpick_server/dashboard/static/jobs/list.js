// The jobs, newest first, and the workers that run them.

import { legend } from "../charts/frame.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, duration, shortId, words } from "../core/format.js";
import { jobLink, jobsLink, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { badge, card, empty, heading, notice, table } from "../core/widgets.js";
import {
  STATES,
  cancelButton,
  filterBar,
  isActive,
  namesAt,
  phaseBar,
  phaseColour,
  phaseOrder,
  phasesOf,
  progressOf,
  stateBadge,
} from "./parts.js";

const PAGE_SIZE = 25;
const KINDS = [
  ["", "Rankings"],
  ["all", "All"],
  ...["embed", "train", "similar", "ask", "report", "map", "groups", "review"].map((kind) => [
    kind,
    words(kind),
  ]),
];

function course(job) {
  if (job.error) return h("span.refusal.clipped", { title: job.error }, job.error);
  if (!isActive(job)) return phaseBar(phasesOf(job));
  return progressOf(job);
}

function jobsTable({ data, next_cursor }, filters, refresh) {
  if (!data.length) {
    return h(
      "div.card",
      empty("No jobs here", "A pool with items starts its own, or Rank now on its page starts one."),
    );
  }
  const columns = [
    ["Job", (job) => h("a", { href: jobLink(job.id) }, h("code", shortId(job.id)))],
    ["Pool", (job) => h("a", { href: poolLink(job.pool) }, job.pool), "extra"],
    ["Strategy", (job) => job.strategy ?? h("span.muted", job.kind)],
    [
      "State",
      (job) => [stateBadge(job), job.warnings.length > 0 && h("span.extra", " ", badge("warning", "warn"))],
    ],
    ["Progress and phases", course, "course extra"],
    ["Waited", (job) => duration(job.timings.queued_seconds), "number extra"],
    ["Ran", (job) => duration(job.timings.run_seconds), "number"],
    ["Created", (job) => ago(job.created_at), "number extra"],
    data.some(isActive) && ["Stop", (job) => cancelButton(job, refresh), "number"],
  ];
  const phases = [...new Set(data.flatMap((job) => Object.keys(job.timings.phases)))].sort(phaseOrder);
  const turn = (text, cursor) => h("a.button", { href: jobsLink({ ...filters, cursor }) }, text);
  return h(
    "section.card",
    { "aria-label": "Jobs" },
    table("Jobs", columns, data),
    h(
      "footer",
      h("div.extra.grows", legend(phases.map((phase) => [phase, phaseColour(phase)]))),
      filters.cursor && turn("Newest", null),
      next_cursor && turn("Older", next_cursor),
    ),
  );
}

function workersCard(workers) {
  if (!workers.length) {
    return notice(
      "warn",
      h(
        "div",
        h("strong", "No worker is running. "),
        "Jobs wait until one starts: ",
        h("code", "nextpick worker"),
      ),
    );
  }
  const columns = [
    ["Worker", (worker) => h("code", worker.id), "wraps"],
    ["Device", (worker) => worker.device],
    ["State", (worker) => (worker.busy ? badge("busy", "busy") : badge("idle"))],
    ["Queues", (worker) => worker.queues.join(", "), "extra"],
    ["Started", (worker) => ago(worker.started_at), "number extra"],
  ];
  return card("Live workers", null, table("Live workers", columns, workers));
}

export function jobsPage({ signal, filters }) {
  const { pool, state, strategy, cursor, kind = "select" } = filters;
  const query = { pool, state, strategy, cursor, kind: kind === "all" ? null : kind, limit: PAGE_SIZE };
  const jobs = watch(
    signal,
    (page) => (page?.data.some(isActive) ? 0.7 : 2),
    () => get("jobs", query),
  );
  const workers = watch(signal, 3, () => get("workers"));
  const fields = [
    ["pool", "Pool", namesAt("pools")],
    ["strategy", "Strategy", namesAt("strategies")],
    ["state", "State", [["", "All"], ...Object.keys(STATES).map((name) => [name, words(name)])]],
    ["kind", "Kind", KINDS],
  ];
  return [
    heading("Jobs"),
    h(
      "div.flow",
      workers.view(workersCard, ({ data }) => data.map((worker) => ({ ...worker, seen_at: null })), {
        quiet: true,
      }),
      filterBar(filters, jobsLink, fields),
      jobs.view((page) => jobsTable(page, filters, jobs.refresh)),
    ),
  ];
}
