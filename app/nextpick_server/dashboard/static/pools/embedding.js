// How far the service is with embedding a pool's texts or images.

import { get, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { may } from "../core/session.js";
import { action, card, meter, notice, table } from "../core/widgets.js";

const MOST_LISTED = 100;

function skippedItems(path, skipped) {
  const list = h("div");
  async function show() {
    const { data } = await get(`${path}/skipped`, { limit: MOST_LISTED });
    const columns = [
      ["Item", (item) => item.id, "wraps"],
      ["Cause", (item) => item.cause, "wraps"],
    ];
    fill(list, table("Skipped items", columns, data));
  }
  const text = skipped > MOST_LISTED ? `Show the first ${MOST_LISTED}` : "Show which";
  return [notice("warn", `${counted(skipped, "item")} could not be embedded.`, action(text, show)), list];
}

export function embeddingCard({ name, embedding }, refresh) {
  if (!embedding || (embedding.state === "done" && !embedding.skipped)) return null;
  const { state, model, total, done, skipped, error } = embedding;
  const path = `${poolPath(name)}/embedding`;
  const retry = () => post(`${path}/retry`).then(refresh);
  return card(
    "Embedding",
    model,
    h(
      "div.flow.tight",
      state === "running" && [
        h("p", total ? `${count(done)} of ${counted(total, "item")}` : "Loading the model…"),
        meter(done / total, "Embedding progress"),
      ],
      state === "failed" && notice("bad", [h("strong", "Embedding failed. "), error]),
      skipped > 0 && skippedItems(path, skipped),
      state !== "running" && may("write") && h("div", action("Try again", retry)),
    ),
  );
}
