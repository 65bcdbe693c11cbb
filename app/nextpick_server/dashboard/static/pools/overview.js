// All pools at a glance.

import { get, getAll, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, count, counted, percent } from "../core/format.js";
import { poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { badge, empty, facts, heading, meter } from "../core/widgets.js";
import { newProjectForm } from "../project/start.js";
import { goalTitle } from "./goal.js";
import { noticeBadges } from "./notices.js";

/** The items in the pool that need no further label. `labelled` is no part of `items`: some may have left. */
export const doneCount = ({ items, remaining }) => items - remaining;
export const doneShare = (counts) => (counts.items ? doneCount(counts) / counts.items : 0);

/** Only a pool whose queue is empty can have reached its goal, so the others are not asked. */
async function withGoalState(pool) {
  if (!pool.goal || pool.ranking?.depth !== 0 || !may("read")) return pool;
  const { state } = await get(`${poolPath(pool.name)}/goal`).catch(() => ({}));
  return { ...pool, reached: state === "reached" };
}

function poolCard({ name, task, classes, counts, ranking, strategy, embedding, notices, goal, reached }) {
  const finished = reached || (counts.items > 0 && !counts.remaining);
  const share = doneShare(counts);
  return h(
    "article.card.pool",
    h(
      "header",
      h("h2", h("a", { href: poolLink(name, may("read") ? "" : "label") }, name)),
      embedding?.state === "running" && badge("embedding", "busy"),
      reached && badge("goal reached", "good"),
      noticeBadges(notices),
    ),
    h(
      "p.muted",
      [task, classes.length && counted(classes.length, "class", "classes"), strategy]
        .filter(Boolean)
        .join(" · "),
    ),
    h(
      "p.progress",
      h("span", h("strong", count(doneCount(counts))), ` done of ${count(counts.items)}`),
      percent(share, 1),
    ),
    meter(share, `Progress of ${name}`),
    facts([
      goal && ["Goal", goalTitle(goal)],
      [
        "Live ranking",
        ranking ? [`${count(ranking.depth)} ready · `, ago(ranking.published_at)] : "None yet",
      ],
      counts.labelled !== doneCount(counts) && ["Items with a label", count(counts.labelled)],
      ["Being labelled", count(counts.leased)],
    ]),
    h(
      "footer",
      may("read") &&
        h("a.button", { href: poolLink(name, "results"), class: finished && "primary" }, "Results"),
      may("annotate") &&
        h("a.button", { href: poolLink(name, "label"), class: !finished && "primary" }, "Label"),
    ),
  );
}

function noPools() {
  return may("write")
    ? newProjectForm()
    : h("div.card", empty("No pools yet", "This key has no pool to see."));
}

export function poolsPage({ signal }) {
  const pools = watch(signal, 5, async () => Promise.all((await getAll("pools")).map(withGoalState)));
  const create = (any) => any && may("write") && h("a.button.primary", { href: "#/new" }, "New pool");
  return [
    heading("Pools", {
      below: "A pool is a set of items to label, with its classes and its goal.",
      actions: pools.view(create, (all) => all.length > 0, { quiet: true }),
    }),
    pools.view((all) => (all.length ? h("div.tiles", all.map(poolCard)) : noPools())),
  ];
}
