// What the labelling page says when it has no item to show.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { jobsLink, poolLink } from "../core/links.js";
import { may } from "../core/session.js";
import { action, empty, failure, loading } from "../core/widgets.js";

/** The first ranking waits for the embeddings, which can take hours. */
export function activity({ embedding }) {
  if (embedding?.state !== "running") return "Choosing the next items…";
  if (!embedding.total) return "Loading the model that embeds the items…";
  return `Embedding comes first: ${count(embedding.done)} of ${counted(embedding.total, "item")}…`;
}

export function withoutItem(feed, pool) {
  if (feed.error) return failure(feed.error, feed.refresh);
  const rank = () => post("jobs", { pool: pool.name }).then(feed.refresh);
  const start = may("write")
    ? action("Rank the pool", rank, { class: "primary" })
    : "Ask the pool's owner to start a job.";
  if (feed.goalReached) {
    return empty(
      "The goal is reached",
      "This pool needs no more labels. Thank you.",
      may("read") && h("a", { href: poolLink(pool.name) }, "See the result"),
    );
  }
  switch (feed.reason) {
    case "computing":
      return loading(activity(pool));
    case "all_leased":
      return empty("All the ranked items are for others", "More will appear here as they come free.");
    case "needs_job":
      return empty("No ranked items are waiting", start);
    case "failed":
      return empty(
        "The last ranking failed",
        may("read") && h("a", { href: jobsLink({ pool: pool.name }) }, "See why"),
        start,
      );
    case "exhausted":
      return pool.counts.items
        ? empty("Nothing left to label", "Every item on offer has a label, or you have skipped it.")
        : empty("This pool has no items yet", "They will appear here once they are uploaded.");
    default:
      return loading();
  }
}
