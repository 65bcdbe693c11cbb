// All pools at a glance.

import { get, getAll, poolPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, percent, words } from "../core/format.js";
import { poolLink } from "../core/links.js";
import { watch } from "../core/live.js";
import { may } from "../core/session.js";
import { taskOf } from "../core/tasks.js";
import { badge, emptyCard, facts, heading, linkButton, meter } from "../core/widgets.js";
import { newProjectForm } from "../project/start.js";
import { ENDINGS, goalTitle } from "./goal.js";
import { noticeBadges } from "./notices.js";

/** The items in the pool that need no further label. `labelled` is no part of `items`: some may have left. */
export const doneCount = ({ items, remaining, machine_labelled }) => items - remaining + machine_labelled;
export const doneShare = (counts) => (counts.items ? doneCount(counts) / counts.items : 0);

/** Only a pool whose queue is empty can have ended its goal, so the others are not asked. */
async function withGoalState(pool) {
  if (!pool.goal || pool.ranking?.depth !== 0 || !may("read")) return pool;
  const { state } = await get(`${poolPath(pool.name)}/goal`).catch(() => ({}));
  return { ...pool, state };
}

function kindOf(pool) {
  const { title } = taskOf(pool);
  const gets = title ? `Each item gets ${title.toLowerCase()}` : words(pool.task);
  return pool.classes.length ? `${gets} · ${counted(pool.classes.length, "class")}` : gets;
}

function poolCard(pool) {
  const { name, counts, ranking, embedding, notices, goal, state } = pool;
  const finished = state in ENDINGS || (counts.items > 0 && !counts.remaining);
  const share = doneShare(counts);
  return h(
    "article.card.pool",
    h(
      "header",
      h("h2", h("a", { href: poolLink(name, may("read") ? "" : "label") }, name)),
      embedding?.state === "running" && badge("embedding", "busy"),
      state in ENDINGS && badge(`goal ${ENDINGS[state][0]}`, ENDINGS[state][1]),
      noticeBadges(notices),
    ),
    h("p.muted", kindOf(pool)),
    h(
      "p.progress",
      h("span", h("strong", count(doneCount(counts))), ` done of ${count(counts.items)}`),
      percent(share, 1),
    ),
    meter(share, `Progress of ${name}`),
    facts([
      goal && ["Goal", goalTitle(goal, pool)],
      !finished && ["Ready to label", ranking ? count(ranking.depth) : "None yet"],
      counts.labelled !== doneCount(counts) && ["Labelled by people", count(counts.labelled)],
      counts.machine_labelled > 0 && ["Labelled by the machine", count(counts.machine_labelled)],
      counts.leased > 0 && ["Being labelled", count(counts.leased)],
    ]),
    h(
      "footer",
      may("read") && linkButton("Results", poolLink(name, "results"), finished),
      may("annotate") && linkButton("Label", poolLink(name, "label"), !finished),
    ),
  );
}

function noPools() {
  return may("write") ? newProjectForm() : emptyCard("No pools yet", "This key has no pool to see.");
}

export function poolsPage({ signal }) {
  const pools = watch(signal, 5, async () => Promise.all((await getAll("pools")).map(withGoalState)));
  const create = (any) => any && may("write") && linkButton("New pool", "#/new", true);
  return [
    heading("Pools", {
      below: "A pool is a set of items to label, with its classes and its goal.",
      actions: pools.quietView(create, (all) => all.length > 0),
    }),
    pools.view((all) => (all.length ? h("div.tiles", all.map(poolCard)) : noPools())),
  ];
}
