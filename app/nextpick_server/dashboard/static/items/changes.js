// What a lead does with chosen items. Each resolves once the service has the change.

import { poolPath, post } from "../core/api.js";
import { counted } from "../core/format.js";
import { askFirst } from "../core/question.js";
import { usualName } from "../core/session.js";
import { consentToChangeLabel } from "../project/consent.js";
import { chooseLabel } from "../review/correction.js";
import { labelOf } from "./summary.js";

/** Stands in the editor for several items. */
function standIn(items, left) {
  const note = left ? ` Left out, since a random sample needs each one read: ${counted(left, "item")}.` : "";
  return {
    id: counted(items.length, "item"),
    data: { text: `Give all ${items.length} items one label.${note}` },
  };
}

/** A decision overrules the votes, and leaves them in the history. Returns how many items it was for. */
export async function correctItems(signal, pool, chosen) {
  const items = chosen.length > 1 ? chosen.filter(({ blind }) => !blind) : chosen;
  if (!items.length) throw new Error("These items belong to a random sample. Label them one by one.");
  const label = await (chosen.length > 1
    ? chooseLabel(signal, pool, standIn(items, chosen.length - items.length))
    : chooseLabel(signal, pool, items[0], labelOf(items[0])));
  if (label === undefined) return 0;
  await consentToChangeLabel(pool);
  await post(`${poolPath(pool.name)}/review`, {
    decisions: items.map(({ id }) => ({ id, label })),
    reviewer: usualName(),
    own_only: false,
    class_epoch: pool.class_epoch,
  });
  return items.length;
}

export async function offerItems(pool, items) {
  const labelled = items.filter(({ label }) => label !== null).length;
  if (labelled) {
    const text = "The items go to the front of the queue for new labels. The history keeps the old ones.";
    await askFirst(`Withdraw ${counted(labelled, "label")}?`, text, "Withdraw and offer again");
    await consentToChangeLabel(pool);
  }
  const body = { ids: items.map(({ id }) => id), relabel: labelled > 0 };
  return (await post(`${poolPath(pool.name)}/offers`, body)).offered;
}

export const offerText = (items) =>
  items.some(({ label, skips }) => label !== null || skips.length) ? "Offer again" : "Label next";
