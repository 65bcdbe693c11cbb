// Finds unlabelled items by what they mean.

import { poolPath, post } from "../core/api.js";
import { itemsLink, poolLink } from "../core/links.js";
import { action } from "../core/widgets.js";
import { ended } from "../jobs/parts.js";

const [SHOWN, OFFERED] = [100, 20];

const similar = async (name, request, signal) =>
  ended(await post(`${poolPath(name)}/similar`, request), signal);

/** Lists the items like `examples`, which have `ids` or `texts`. */
export async function showSimilar(name, examples, signal) {
  const job = await similar(name, { limit: SHOWN, ...examples }, signal);
  location.hash = itemsLink(name, { job: job.id, like: (examples.texts ?? examples.ids)[0] });
}

/** A button that puts the items like `examples` first, and opens the labelling page. */
export function labelNext(text, name, examples, signal) {
  async function offer() {
    await similar(name, { limit: OFFERED, ...examples, offer: true }, signal);
    location.hash = poolLink(name, "label");
  }
  return action(text, offer, { class: "primary" });
}
