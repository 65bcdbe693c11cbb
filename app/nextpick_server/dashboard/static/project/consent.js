// The questions before a change that replaces items, or ends labels.

import { get, poolPath } from "../core/api.js";
import { count, counted, firstFew } from "../core/format.js";
import { ask, askFirst } from "../core/question.js";

const MOST_NAMED = 3;

function replacement({ items, count: all, labelled }) {
  const named = firstFew(items, MOST_NAMED, all);
  const text = `The pool has other content under ${all > 1 ? "these ids" : "this id"}: ${named}.`;
  const title = `Replace ${counted(all, "item")}?`;
  if (!labelled) return [title, text, [[{ changed: "relabel" }, "Replace"]]];
  return [
    title,
    `${text} People have worked on ${all > 1 ? `${count(labelled)} of them` : "it"}.`,
    [
      [{ changed: "relabel" }, "Replace, and label them again"],
      [{ changed: "keep_labels" }, "Replace, and keep the labels"],
    ],
  ];
}

const update = ({ updated }) => [
  `Update ${counted(updated, "item")}?`,
  "The pool has them already. They get the content of this upload, and keep their labels.",
  [[{ check_unlabelled: true }, "Update"]],
];

/**
 * The query that an upload may be sent with. `dryRun(query)` tries it, and `others` are further choices: each a
 * query and its text.
 */
export async function consentToUpload(dryRun, others = []) {
  const strict = { check_unlabelled: true };
  const question = await dryRun(strict).then(
    (found) => found.updated > 0 && update(found),
    (error) => (error.code === "item_changed" ? replacement(error.problem) : Promise.reject(error)),
  );
  if (!question) return strict;
  const [title, text, choices] = question;
  return ask(title, text, [...others, ...choices]);
}

/** `change` begins the sentence, as in “Merging classes”. The count is fetched now, since a goal may just have ended. */
export async function consentToEndMachineLabels(name, change) {
  const { machine_labelled: certified } = (await get(poolPath(name))).counts;
  if (!certified) return;
  await askFirst(
    `Remove ${counted(certified, "machine label")}?`,
    `${change} ends the machine's labels and their certificate. People's labels stay. ` +
      "To keep a copy, download the labels under Results first.",
    "Remove them",
  );
}

/** Resolves at once where the pool has no machine labels. */
export async function consentToChangeLabel({ counts: { machine_labelled: certified } }) {
  if (!certified) return;
  await askFirst(
    "Change a label in a finished pool?",
    `If the audit counted on it, that ends the machine's ${counted(certified, "label")} until they are checked again.`,
    "Change it",
  );
}
