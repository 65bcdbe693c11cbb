// One pool: how far it is, and whether the labelling is paying off.

import { barList } from "../charts/bars.js";
import { get, getAll, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { ago, count, counted, duration, figure, joined, percent, sum } from "../core/format.js";
import { disclosure } from "../core/forms.js";
import { itemsLink, jobLink, jobsLink, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { taskOf, trainsModel } from "../core/tasks.js";
import { action, badge, card, empty, facts, linkButton, meter, stats, table } from "../core/widgets.js";
import { embeddingCard } from "./embedding.js";
import { poolFrame } from "./frame.js";
import { goalView } from "./goal.js";
import { noticeList } from "./notices.js";
import { doneCount, doneShare } from "./overview.js";
import { report } from "./report.js";

// Below this, counts that lag would show, and counting again is cheap.
const FEW_LABELS = 10_000;
const BARS_IN_VIEW = 8;

function whyNoRanking({ auto_select, notices }) {
  if (notices.length) return "Held up: see above";
  return `Jobs start ${auto_select ? "by themselves" : "on request"}`;
}

/** Where the items stand. Each count leads to its items. */
function progress({ name, counts, filter }) {
  const byMachine = counts.machine_labelled;
  const remarks = joined(
    ". ",
    counts.leased > 0 && `${count(counts.leased)} with annotators now`,
    filter && "Only those within the filter are offered",
  );
  const part = (title, value, state, below) => [
    title,
    h("a", { href: itemsLink(name, { state }) }, count(value)),
    below,
  ];
  return stats([
    part("Items", counts.items, null, [
      meter(doneShare(counts), "Progress"),
      `${percent(doneShare(counts), 1)} done`,
    ]),
    part("Labelled by people", counts.labelled, "labelled"),
    byMachine > 0 && part("Labelled by the machine", byMachine, "machine"),
    part("Still open", counts.items - doneCount(counts), "unlabelled", remarks),
  ]);
}

function countsNote({ name, counts }) {
  if (counts.labelled + counts.machine_labelled === doneCount(counts)) return null;
  return h(
    "p.muted",
    "An item is done once it has all its labels or one from the machine, or has been ",
    h("a", { href: itemsLink(name, { state: "skipped" }) }, "skipped"),
    " too often. Labelled items count even if they have left the pool.",
  );
}

function queue(pool) {
  const { ranking } = pool;
  const live = ranking && [
    h("a", { href: jobLink(ranking.job) }, `Round ${ranking.round}`),
    ", ",
    ago(ranking.published_at),
    ranking.stale && [" ", badge("stale", "warn")],
  ];
  return [
    ["In the queue", ranking ? count(ranking.depth) : "No ranking yet"],
    ["Last ranked", live || whyNoRanking(pool)],
  ];
}

function classBalance(classes, pool) {
  const { unit } = taskOf(pool);
  const total = sum(classes.map((one) => one.instances));
  const unseen = classes.filter((one) => !one.labelled).length;
  const isLong = classes.length > BARS_IN_VIEW;
  const row = ({ name, instances }) => ({
    name,
    href: itemsLink(pool.name, { label: name }),
    value: instances,
    text: `${count(instances)} · ${percent(instances / total)}`,
  });
  if (!total) return card("Class balance", null, empty("No labels yet", "Each class gets a bar here."));
  return card(
    "Class balance",
    `${counted(total, unit)} in ${counted(classes.length, "class")}` +
      (unseen ? `, ${count(unseen)} without a label` : "") +
      (isLong ? ", rarest first" : ""),
    // A long list scrolls, and the rare classes are those that need attention.
    barList(
      "Labels by class",
      classes.toSorted((a, b) => (isLong ? 1 : -1) * (a.instances - b.instances)).map(row),
    ),
  );
}

function throughput({ data, agreement, kappa }, pool) {
  if (!data.length)
    return card("Annotators", null, empty("No annotators yet", "Labels that name one are counted here."));
  const link = (text, { name }, state) => h("a", { href: itemsLink(pool, { annotator: name, state }) }, text);
  const columns = [
    ["Name", (one) => link(h("bdi", one.name), one), "wraps"],
    ["Labels", (one) => count(one.labels), "number"],
    ["Last hour", (one) => count(one.labels_last_hour), "number extra"],
    ["Per label", (one) => duration(one.median_seconds), "number"],
    ["Skips", (one) => (one.skipped ? link(count(one.skipped), one, "skipped") : "0"), "number"],
    agreement !== null && ["Agrees", (one) => percent(one.agreement), "number"],
    data.some((one) => one.error_rate) && ["Errs", (one) => percent(one.error_rate?.value), "number"],
    ["Last label", (one) => ago(one.last_label_at), "number extra"],
  ];
  const hint =
    agreement !== null && `${percent(agreement)} agreement${kappa === null ? "" : `, κ = ${figure(kappa)}`}`;
  return card("Annotators", hint, table("Annotators", columns, data));
}

function settings(pool) {
  const space = pool.embedding_space;
  return facts([
    ...queue(pool),
    ["Each item gets", taskOf(pool).title ?? pool.task],
    ["Strategy", pool.strategy],
    ["Batch size", count(pool.batch_size)],
    ["Labels for each item", count(pool.labels_per_item)],
    [
      "Holdout · control",
      `${!pool.holdout_share && pool.goal?.kind === "model" ? "the goal's own" : percent(pool.holdout_share)} · ${percent(pool.control_share)}`,
    ],
    ["Lease", duration(pool.lease_seconds)],
    [
      "Embeddings",
      space ? [space.name && `${space.name} · `, counted(space.dimension, "dimension")] : "None",
    ],
    ["Snapshot", count(pool.version)],
  ]);
}

export function poolPage({ signal, name }) {
  const path = poolPath(name);
  const pool = watch(signal, 2, () => get(path));
  const below = h("div.flow");
  let [tallies, drawnFor, drawing] = [[], undefined, new AbortController()];

  /** The rest waits for the pool, so that a missing one is said once. */
  function details(first, signal) {
    const classes = taskOf(first).hasClasses && watch(signal, 10, () => getAll(`${path}/classes`));
    const annotators = watch(signal, 10, () => get(`${path}/annotators`, { wait: 0 }));
    tallies = [classes, annotators].filter(Boolean);
    const [summary, byClass] = trainsModel(first) ? report(signal, first) : [];
    const balance = classes && classes.view((all) => classBalance(all, first));
    const people = annotators.view((all) => throughput(all, name));
    return [summary, balance ? h("div.pair", balance, people) : people, byClass];
  }

  const top = pool.view((latest) => {
    if (!latest.version) return null;
    // What is shown below depends on these, and someone else may change them.
    const basis = JSON.stringify([latest.goal, latest.holdout_share, trainsModel(latest)]);
    if (basis !== drawnFor) {
      drawing.abort();
      [drawnFor, drawing] = [basis, new AbortController()];
      fill(below, details(latest, AbortSignal.any([signal, drawing.signal])));
    } else if (latest.counts.labelled < FEW_LABELS) for (const tally of tallies) tally.refresh();
    return h("div.flow", progress(latest), countsNote(latest), embeddingCard(latest, pool.refresh));
  });
  const foot = pool.quietView((latest) => h("div.columns", settings(latest)));
  const notices = pool.quietView(
    (all) => noticeList(all, name),
    (latest) => latest.notices,
  );
  const other = linkButton("Rank with…", poolLink(name, "rank"));
  const rank = async () => (location.hash = jobLink((await post("jobs", { pool: name })).id));
  const jobs = linkButton("This pool's jobs", jobsLink({ pool: name }));
  const workings = disclosure(
    "The queue and its settings",
    h("div.card.flow", foot, h("div.actions", may("write") && [action("Rank now", rank), other], jobs)),
  );
  return [poolFrame(name, "Overview"), h("div.flow", notices, goalView(signal, name), top, below, workings)];
}
