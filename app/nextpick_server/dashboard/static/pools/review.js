// Labels that deserve a second look.

import { poolPath, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, counted, figure, percent } from "../core/format.js";
import { itemView } from "../core/item.js";
import { may, session } from "../core/session.js";
import { lasting } from "../core/storage.js";
import { action, badge, empty, facts } from "../core/widgets.js";
import { computed, freshness, poolFrame, watchComputed } from "./frame.js";

const MOST_SHOWN = 24;
const REASONS = { disagreement: "Annotators disagree", likely_mislabel: "Likely mislabelled" };

function entry({ id, data, reason, label, votes, suggestion, confidence }, decide) {
  const given = [label, ...votes.map((vote) => vote.label), suggestion].filter((one) => one !== null);
  const candidates = [...new Map(given.map((one) => [figure(one), one]))];
  const option = ([text, candidate], index) =>
    action(index ? `Change to ${text}` : `Keep ${text}`, () => decide(id, candidate), {
      "data-key": `${id} ${text}`,
    });
  return h(
    "article.card.review",
    h("header", h("code", id), badge(REASONS[reason], "warn")),
    itemView(data),
    facts([
      ...votes.map((vote) => [h("bdi", vote.annotator ?? "Label"), figure(vote.label)]),
      suggestion !== null && ["The model", `${suggestion} (${percent(confidence)})`],
    ]),
    may("write") && h("footer", candidates.map(option)),
  );
}

export function reviewPage({ signal, name }) {
  const source = watchComputed(signal, name, "review", { limit: MOST_SHOWN });
  async function decide(id, label) {
    const reviewer = lasting.get("annotator") ?? session.caller.name;
    await post(`${poolPath(name)}/review`, { decisions: [{ id, label }], reviewer });
    await source.refresh();
  }
  const queue = computed(source, "review", ({ disagreements, likely_mislabels, items }) => {
    if (!items.length)
      return h(
        "div.card",
        empty("Nothing to review", "No disagreement or likely mislabel has been found so far."),
      );
    const more =
      items.length < disagreements + likely_mislabels ? ` The first ${count(items.length)} are shown.` : "";
    return h(
      "div.flow",
      h(
        "p.muted",
        `${counted(disagreements, "disagreement")} and ${counted(likely_mislabels, "likely mislabel")}.${more}`,
      ),
      h(
        "div.tiles",
        items.map((item) => entry(item, decide)),
      ),
    );
  });
  return [poolFrame(name, "Review"), queue, freshness(source)];
}
