// The jobs, newest first, and the workers that run them.

import { legend } from "../charts/frame.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, duration, shortId, words } from "../core/format.js";
import { jobLink, jobsLink, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { badge, emptyCard, heading, linkButton, notice, table, tableCard } from "../core/widgets.js";
import {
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
  STATES,
} from "./parts.js";

const PAGE_SIZE = 25;
const OTHER_KINDS = ["embed", "train", "similar", "ask", "report", "map", "groups", "review"];
const capitalised = (names) => names.map((name) => [name, words(name)]);

function course(job) {
  if (job.error) return h("span.refusal.clipped", { title: job.error }, job.error);
  if (!isActive(job)) return phaseBar(phasesOf(job));
  return progressOf(job);
}

function jobsTable({ data, next_cursor }, filters, refresh) {
  if (!data.length) {
    return emptyCard("No jobs here", "A pool with items starts its own, or Rank now on its page starts one.");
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
  const turn = (text, cursor) => linkButton(text, jobsLink({ ...filters, cursor }));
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
    const advice = ["Jobs wait until one starts: ", h("code", "nextpick worker")];
    return notice("warn", [h("strong", "No worker is running. "), advice]);
  }
  const columns = [
    ["Worker", (worker) => h("code", worker.id), "wraps"],
    ["Device", (worker) => worker.device],
    ["State", (worker) => (worker.busy ? badge("busy", "busy") : badge("idle"))],
    ["Queues", (worker) => worker.queues.join(", "), "extra"],
    ["Started", (worker) => ago(worker.started_at), "number extra"],
  ];
  return tableCard("Live workers", null, columns, workers);
}

export function jobsPage({ signal, filters }) {
  const { pool, state, strategy, cursor, kind = "select" } = filters;
  const query = { pool, state, strategy, cursor, kind: kind === "all" ? null : kind, limit: PAGE_SIZE };
  const pause = (page) => (page?.data.some(isActive) ? 0.7 : 2);
  const jobs = watch(signal, pause, () => get("jobs", query));
  const workers = watch(signal, 3, () => get("workers"));
  const fields = [
    ["pool", "Pool", namesAt("pools")],
    ["strategy", "Strategy", namesAt("strategies")],
    ["state", "State", [["", "All"], ...capitalised(Object.keys(STATES))]],
    ["kind", "Kind", [["", "Rankings"], ...capitalised(["all", ...OTHER_KINDS])]],
  ];
  return [
    heading("Jobs"),
    h(
      "div.flow",
      workers.quietView(workersCard, ({ data }) => data.map((worker) => ({ ...worker, seen_at: null }))),
      filterBar(filters, jobsLink, fields),
      jobs.view((page) => jobsTable(page, filters, jobs.refresh)),
    ),
  ];
}
