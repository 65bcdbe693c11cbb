// Gives an item any label, with the labelling page's editor.

import { h } from "../core/dom.js";
import { button } from "../core/widgets.js";
import { keepsFocus, keyLegend } from "../editors/keys.js";
import { workbench } from "../editors/workbench.js";

/**
 * Starts from the label `draft`, and resolves to the new one, or to undefined if none is given. The `pool` is not
 * followed: a label is sent with the epoch that it was made in.
 */
export function chooseLabel(signal, pool, item, draft) {
  const open = new AbortController();
  const { promise, resolve } = Promise.withResolvers();
  const bench = workbench(AbortSignal.any([signal, open.signal]), pool, {
    onAnswer(label) {
      resolve(label);
      close();
    },
  });
  const footer = h(
    "footer",
    bench.onItem && button("Undo", bench.undo),
    button("Cancel", close),
    bench.saveButton,
  );
  const legend = h("div.legend-keys");
  const dialog = h(
    "dialog.correction",
    { "aria-label": `The label of ${item.id}`, onclose: close, oncancel },
    h(
      "div.desk",
      { class: pool.task },
      h(
        "section.card.work",
        h("div.caption", h("code", item.id)),
        bench.stage,
        bench.remark,
        keepsFocus(footer),
      ),
      h("section.card", bench.side),
    ),
    legend,
  );

  // Escape also ends a search or a selection, and one too many must not throw work away.
  function oncancel(event) {
    if (bench.hasEdits()) event.preventDefault();
  }

  function close() {
    resolve(undefined);
    open.abort();
    dialog.close();
    dialog.remove();
  }

  document.querySelector("main").append(dialog);
  dialog.showModal();
  bench.show(item, { draft });
  legend.append(...keyLegend(bench.keys()));
  return promise;
}
