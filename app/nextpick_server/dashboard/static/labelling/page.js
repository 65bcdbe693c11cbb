// Asks who is labelling, then opens the desk.

import { get, poolPath } from "../core/api.js";
import { withRenames } from "../core/classes.js";
import { fill, h } from "../core/dom.js";
import { annotatorName, session, setAnnotatorName, usualName } from "../core/session.js";
import { button, emptyCard, failure, loading } from "../core/widgets.js";
import { canEdit } from "../editors/workbench.js";
import { poolFrame } from "../pools/frame.js";
import { desk } from "./desk.js";
import { keptWork } from "./history.js";

function nameForm(onNamed) {
  const input = h("input", {
    id: "annotator",
    required: true,
    maxlength: 200,
    pattern: ".*\\S.*",
    value: usualName(),
  });
  function onsubmit(event) {
    event.preventDefault();
    setAnnotatorName(input.value.trim());
    onNamed();
  }
  queueMicrotask(() => input.focus());
  return h(
    "form.card.prompt",
    { onsubmit },
    h("h2", "Who is labelling?"),
    h("p.muted", "Your name goes with each label, and keeps others from getting the items that you hold."),
    h("label", { for: "annotator" }, "Your name"),
    input,
    h("button.primary", "Start labelling"),
  );
}

export function labellingPage({ signal, name }) {
  const [body, who] = [h("div", loading()), h("div.actions")];
  let sitting = new AbortController();
  signal.addEventListener("abort", () => sitting.abort());

  function ask() {
    sitting.abort();
    fill(who);
    fill(body, nameForm(open));
  }

  async function open() {
    const annotator = annotatorName();
    let pool;
    try {
      pool = await get(poolPath(name));
      pool = await withRenames(pool, keptWork(pool, annotator)?.epoch);
    } catch (error) {
      return fill(body, h("div.card", failure(error, open)));
    }
    if (signal.aborted) return;
    if (!canEdit(pool)) {
      const advice = "This page has no editor for its labels. Send them through the API.";
      return fill(body, emptyCard(`This is a ${pool.task} pool`, advice));
    }
    if (!annotator) return ask();
    sitting.abort();
    sitting = new AbortController();
    fill(
      who,
      h("span.muted.who", h("span.extra", "Labelling as "), h("bdi", annotator)),
      !session.caller.annotator && button("Change", ask),
    );
    fill(body, desk(sitting.signal, pool, annotator));
  }

  open();
  return [poolFrame(name, "Label", who), body];
}
