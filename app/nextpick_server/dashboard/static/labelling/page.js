// Asks who is labelling, then opens the desk.

import { get, poolPath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { session } from "../core/session.js";
import { lasting } from "../core/storage.js";
import { button, empty, failure, loading } from "../core/widgets.js";
import { poolFrame } from "../pools/frame.js";
import { desk } from "./desk.js";

const TASKS = ["classification", "multilabel"];

function nameForm(known, onName) {
  const input = h("input", {
    id: "annotator",
    required: true,
    maxlength: 200,
    pattern: ".*\\S.*",
    value: known,
  });
  function onsubmit(event) {
    event.preventDefault();
    onName(input.value.trim());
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
    fill(
      body,
      nameForm(lasting.get("annotator") ?? session.caller.name, (annotator) => {
        lasting.set("annotator", annotator);
        open();
      }),
    );
  }

  async function open() {
    let pool;
    try {
      pool = await get(poolPath(name));
    } catch (error) {
      return fill(body, h("div.card", failure(error, open)));
    }
    if (signal.aborted) return;
    if (!TASKS.includes(pool.task)) {
      const advice = "This page labels items with classes. Use Label Studio or the API for other tasks.";
      return fill(body, h("div.card", empty(`This is a ${pool.task} pool`, advice)));
    }
    const annotator = lasting.get("annotator");
    if (!annotator) return ask();
    sitting.abort();
    sitting = new AbortController();
    fill(
      who,
      h("span.muted.who", h("span.extra", "Labelling as "), h("bdi", annotator)),
      button("Change", ask),
    );
    fill(body, desk(sitting.signal, pool, annotator));
  }

  open();
  return [poolFrame(name, "Label", who), body];
}
