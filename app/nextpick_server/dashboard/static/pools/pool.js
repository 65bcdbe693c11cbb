// One pool: how far it is, and whether the labelling is paying off.

import { get, getAll, poolPath, post } from "../core/api.js";
import { barList } from "../charts/bars.js";
import { fill, h } from "../core/dom.js";
import { ago, count, counted, duration, figure, percent } from "../core/format.js";
import { jobLink, poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { taskOf, trainsModel } from "../core/tasks.js";
import { action, badge, card, empty, facts, meter, stats, table } from "../core/widgets.js";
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

function headline(pool) {
  const { counts, ranking } = pool;
  const share = doneShare(counts);
  const live = ranking && [
    h("a", { href: jobLink(ranking.job) }, `Round ${ranking.round}`),
    ` · ${ranking.strategy} `,
  ];
  return stats([
    [
      counts.labelled === doneCount(counts) ? "Labelled" : "Done",
      count(doneCount(counts)),
      [meter(share, "Progress"), `${percent(share, 1)} of ${counted(counts.items, "item")}`],
    ],
    [
      pool.goal ? "Not labelled by people" : "Left to label",
      count(counts.remaining),
      `${count(counts.leased)} with annotators now${pool.filter ? ". Only those within the filter are offered" : ""}`,
    ],
    ["In the queue", count(ranking?.depth), ranking ? "ready to hand out" : "No ranking yet"],
    [
      "Last ranked",
      ago(ranking?.published_at),
      ranking ? [live, ranking.stale && badge("stale", "warn")] : whyNoRanking(pool),
    ],
  ]);
}

function countsNote({ counts }) {
  if (counts.labelled === doneCount(counts)) return null;
  return h(
    "p.muted",
    `${counted(counts.labelled, "item has", "items have")} a label, counting any that have left the pool. `,
    "An item of the pool is done once it has all its labels or one from the machine, or was retired after skips.",
  );
}

function classBalance(classes, { unit }) {
  const total = classes.reduce((sum, one) => sum + one.instances, 0);
  const unseen = classes.filter((one) => !one.labelled).length;
  const isLong = classes.length > BARS_IN_VIEW;
  const row = ({ name, instances }) => ({
    name,
    value: instances,
    text: `${count(instances)} · ${percent(instances / total)}`,
  });
  if (!total) return card("Class balance", null, empty("No labels yet", "Each class gets a bar here."));
  return card(
    "Class balance",
    `${counted(total, ...unit)} in ${counted(classes.length, "class", "classes")}` +
      (unseen ? `, ${count(unseen)} without a label` : "") +
      (isLong ? ", rarest first" : ""),
    // A long list scrolls, and the rare classes are those that need attention.
    barList(
      "Labels by class",
      classes.toSorted((a, b) => (isLong ? 1 : -1) * (a.instances - b.instances)).map(row),
    ),
  );
}

function throughput({ data, agreement, kappa }) {
  if (!data.length)
    return card("Annotators", null, empty("No annotators yet", "Labels that name one are counted here."));
  const columns = [
    ["Name", (one) => h("bdi", one.name), "wraps"],
    ["Labels", (one) => count(one.labels), "number"],
    ["Last hour", (one) => count(one.labels_last_hour), "number"],
    ["Per label", (one) => duration(one.median_seconds), "number"],
    ["Skips", (one) => count(one.skipped), "number extra"],
    agreement !== null && ["Agrees", (one) => percent(one.agreement), "number"],
    ["Last label", (one) => ago(one.last_label_at), "number extra"],
  ];
  const hint =
    agreement !== null && `${percent(agreement)} agreement${kappa === null ? "" : `, κ = ${figure(kappa)}`}`;
  return card("Annotators", hint, table("Annotators", columns, data));
}

function settings(pool) {
  const space = pool.embedding_space;
  return facts([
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
    const annotators = watch(signal, 10, () => get(`${path}/annotators`));
    tallies = [classes, annotators].filter(Boolean);
    const [summary, byClass] = trainsModel(first) ? report(signal, first) : [];
    return [
      summary,
      classes
        ? h(
            "div.pair",
            classes.view((all) => classBalance(all, taskOf(first))),
            annotators.view(throughput),
          )
        : annotators.view(throughput),
      byClass,
    ];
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
    return h("div.flow", headline(latest), countsNote(latest), embeddingCard(latest, pool.refresh));
  });
  const foot = pool.view((latest) => card("Settings", null, h("div.columns", settings(latest))), undefined, {
    quiet: true,
  });
  const notices = pool.view(
    (all) => noticeList(all, name),
    (latest) => latest.notices,
    { quiet: true },
  );
  const other = h("a.button", { href: poolLink(name, "rank") }, "Rank with…");
  const rank = async () => (location.hash = jobLink((await post("jobs", { pool: name })).id));
  return [
    poolFrame(name, "Overview", may("write") && [action("Rank now", rank), other]),
    h("div.flow", notices, goalView(signal, name), top, below, foot),
  ];
}
