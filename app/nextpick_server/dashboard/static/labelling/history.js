// The answers that an annotator can look back at, and the labels that they have begun. Both outlive a reload.

import { renamed } from "../core/label.js";
import { keepOnLeaving, newestThatFit, poolEntry, thisTab } from "../core/storage.js";

const MOST_KEPT = 200;

const entryName = (pool, annotator) => poolEntry("work", pool, annotator);

/** Its `epoch` is that of the class names in it. */
export const keptWork = (pool, annotator) => thisTab.get(entryName(pool, annotator));

/** After an answer was corrected on another page. */
export function amendKeptWork(pool, annotator, id, label) {
  const kept = keptWork(pool, annotator);
  for (const answer of kept?.answers ?? []) if (answer.item.id === id) answer.given = { label };
  if (kept) thisTab.set(entryName(pool, annotator), kept);
}

export function renameItem(item, names) {
  for (const field of ["prediction", "proposal"]) item[field] = renamed(item[field], names);
  item.suggestion &&= { ...item.suggestion, label: renamed(item.suggestion.label, names) };
}

/** `beforeKeeping` is the last chance to add to it. */
export function openHistory(signal, pool, annotator, beforeKeeping) {
  const kept = keptWork(pool, annotator);
  const [answers, drafts] = [kept?.answers ?? [], new Map(kept?.drafts)];
  let epoch = pool.class_epoch;

  keepOnLeaving(signal, entryName(pool, annotator), () => {
    beforeKeeping();
    return { epoch, answers: newestThatFit(answers), drafts: newestThatFit([...drafts].slice(-MOST_KEPT)) };
  });
  return {
    /** Oldest first, each an `item` and what was `given`. */
    answers,
    /** By the item's id. */
    drafts,
    add(item, given) {
      answers.push({ item, given });
      answers.splice(0, answers.length - MOST_KEPT);
    },
    follow({ class_epoch, renamed: names }) {
      epoch = class_epoch;
      if (!names.size) return;
      for (const [id, label] of drafts) drafts.set(id, renamed(label, names));
      for (const { item, given } of answers) {
        renameItem(item, names);
        if (!given.skip) given.label = renamed(given.label, names);
      }
    },
  };
}
