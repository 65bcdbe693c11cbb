// An annotator's own answers, any one of which they can correct.

import { get, poolPath } from "../core/api.js";
import { withRenames } from "../core/classes.js";
import { fill, h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { inWords } from "../core/label.js";
import { poolLink } from "../core/links.js";
import { loaded, morePages } from "../core/live.js";
import { annotatorName } from "../core/session.js";
import { action, card, empty, linkButton, table } from "../core/widgets.js";
import { canEdit } from "../editors/workbench.js";
import { inBrief } from "../items/summary.js";
import { poolFrame } from "../pools/frame.js";
import { consentToChangeLabel } from "../project/consent.js";
import { chooseLabel } from "../review/correction.js";
import { amendKeptWork } from "./history.js";
import { outbox, submit, waiting } from "./outbox.js";

const PAGE_SIZE = 50;

/** The answers that were given a moment ago belong in the list. */
async function sent() {
  while (waiting().length && !outbox.trouble) {
    await new Promise((resolve) => outbox.addEventListener("change", resolve, { once: true }));
  }
}

export function answersPage({ signal, name }) {
  const annotator = annotatorName();
  const page = (cursor) => get(`${poolPath(name)}/answers`, { annotator, cursor, limit: PAGE_SIZE });

  async function load() {
    await sent();
    return Promise.all([get(poolPath(name)).then(withRenames), annotator ? page() : { data: [] }]);
  }

  function render([pool, first]) {
    const [answers, body] = [[], h("div")];
    function yours(answer) {
      const text = h("bdi", inWords(answer.label));
      async function change() {
        const label = await chooseLabel(signal, pool, answer, answer.label);
        if (label === undefined) return;
        await consentToChangeLabel(pool);
        submit({ pool: name, annotator, id: answer.id, class_epoch: pool.class_epoch, label });
        amendKeptWork(pool, annotator, answer.id, label);
        fill(text, inWords((answer.label = label)));
      }
      const control =
        canEdit(pool) && action("Change", change, { "aria-label": `Change the answer for ${answer.id}` });
      return h("div.answer", text, control);
    }
    const columns = [
      ["Item", inBrief, "wraps content"],
      ["When", (answer) => ago(answer.labelled_at), "extra"],
      ["Your answer", yours, "wraps"],
    ];
    const more = morePages(first, page, (found) => {
      answers.push(...found);
      fill(body, answers.length ? table("Your answers", columns, answers) : empty("No answers yet"));
    });
    return card("Your answers", "The newest first. Changing one leaves the others as they are", body, more);
  }

  const back = linkButton("Go on labelling", poolLink(name, "label"), true);
  return [poolFrame(name, "Label", back), loaded(load, render)];
}
