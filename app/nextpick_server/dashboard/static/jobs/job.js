// One job: where its time went, how its sampler did, and what it picked.

import { barList } from "../charts/bars.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, count, duration, figure, moment, percent, shortId, sum, words } from "../core/format.js";
import { jobsLink, poolLink, timingsLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { badge, card, empty, facts, heading, notice, stats, tableCard } from "../core/widgets.js";
import { cancelButton, isActive, phaseColour, phasesOf, progressOf, stateBadge } from "./parts.js";

const PICKS_SHOWN = 20;
// The customary limit for Gelman and Rubin's ratio.
const AGREEING_R_HAT = 1.1;

function flattened(object, prefix = "") {
  return Object.entries(object)
    .filter(([, value]) => value !== null)
    .flatMap(([name, value]) =>
      value?.constructor === Object
        ? flattened(value, `${prefix}${name} · `)
        : [[prefix + name, figure(value)]],
    );
}

function headline(job) {
  const { queued_seconds, run_seconds } = job.timings;
  return stats([
    ["State", stateBadge(job), isActive(job) ? progressOf(job) : ["Ended ", ago(job.finished_at)]],
    ["Queue wait", duration(queued_seconds), `In the queue “${job.queue}”`],
    ["Run time", duration(run_seconds), job.diagnostics.device && `On ${job.diagnostics.device}`],
    job.strategy &&
      job.state === "succeeded" && [
        "Picked",
        count(job.result_count),
        `of ${count(job.batch_size)} asked for`,
      ],
  ]);
}

function phasesCard(job) {
  const phases = phasesOf(job);
  const total = sum(phases.map(([, seconds]) => seconds)) || 1;
  const row = ([name, value]) => ({
    name,
    value,
    paint: phaseColour(name),
    text: `${duration(value)} · ${percent(value / total)}`,
  });
  return card(
    "Time by phase",
    job.strategy &&
      h("a", { href: timingsLink({ pool: job.pool, strategy: job.strategy }) }, "Compare with other runs"),
    phases.length ? barList("Seconds by phase", phases.map(row)) : empty("No times were recorded"),
  );
}

function malaCard({ acceptance, jump_acceptance, step_size, r_hat, chains, samples, components }) {
  const agreement = r_hat <= AGREEING_R_HAT ? badge("chains agree", "good") : badge("chains differ", "warn");
  return card(
    "MALA diagnostics",
    null,
    facts([
      ["Langevin steps accepted", percent(acceptance, 1)],
      ["Jumps accepted", percent(jump_acceptance, 1)],
      ["R-hat", r_hat == null ? "–" : [agreement, ` ${r_hat.toFixed(3)}`]],
      ["Step size", figure(step_size)],
      ["Chains · samples", `${count(chains)} · ${count(samples)}`],
      ["Mixture components", count(components)],
    ]),
  );
}

function detailsCard(job) {
  return card(
    "Details",
    null,
    facts([
      ["Id", h("code", job.id)],
      ["Created", `${moment(job.created_at)}, ${job.trigger === "auto" ? "by the service" : "on request"}`],
      ["Worker", job.worker ? h("code", job.worker) : "–"],
      ["Attempt", count(job.attempt)],
      ["Snapshot", count(job.version)],
      ["Seed", String(job.seed)],
      job.filter && ["Filter", figure(job.filter)],
    ]),
  );
}

function picksCard(picks, total) {
  const columns = [
    ["Rank", (pick) => count(pick.rank), "number"],
    ["Item", (pick) => h("code", pick.id), "wraps"],
    ["Why", (pick) => figure(pick.explanation.reason), "wraps"],
    ["Score", (pick) => figure(pick.score), "number extra"],
  ];
  return tableCard(
    "Picks",
    total > picks.length && `The first ${picks.length} of ${count(total)}`,
    columns,
    picks,
  );
}

function describe({ job, picks }, refresh) {
  const { mala, ...diagnostics } = job.diagnostics;
  const listed = (title, object, box = "div") =>
    flattened(object).length > 0 && card(title, null, h(box, facts(flattened(object))));
  return [
    heading(`${job.strategy ?? words(job.kind)} job ${shortId(job.id)}`, {
      above: [h("a", { href: jobsLink() }, "Jobs"), " / ", h("a", { href: poolLink(job.pool) }, job.pool)],
      actions: cancelButton(job, refresh),
    }),
    h(
      "div.flow",
      job.error && notice("bad", [h("strong", "The job failed. "), job.error]),
      job.warnings.map((warning) => notice("warn", warning)),
      headline(job),
      h(
        "div.pair",
        phasesCard(job),
        mala && malaCard(mala),
        detailsCard(job),
        listed("Diagnostics", diagnostics),
      ),
      listed("Parameters", job.params, "div.columns"),
      picksCard(picks, job.result_count),
      job.pruned && job.result_count > 0 && h("p.muted", "Its picks have made way for those of newer jobs."),
    ),
  ];
}

export function jobPage({ signal, name }) {
  async function load() {
    const job = await get(`jobs/${name}`);
    const picks =
      job.result_count && !job.pruned ? (await get(`jobs/${name}/results`, { limit: PICKS_SHOWN })).data : [];
    return { job, picks };
  }
  const source = watch(signal, (latest) => (latest && isActive(latest.job) ? 0.5 : 600), load);
  return source.view((latest) => describe(latest, source.refresh));
}
