// Gives an item under review any label, with the labelling page's editor.

import { h } from "../core/dom.js";
import { button } from "../core/widgets.js";
import { keyLegend } from "../editors/keys.js";
import { keepsFocus, workbench } from "../editors/workbench.js";

/** Starts from the label `draft`. The `pool` is not followed: a label is sent with the epoch that it was made in. */
export function correct(signal, pool, item, draft, onAnswer) {
  const open = new AbortController();
  const bench = workbench(AbortSignal.any([signal, open.signal]), pool, {
    onAnswer(label) {
      close();
      onAnswer(label);
    },
  });
  const footer = h(
    "footer",
    bench.usesArrows && button("Undo", bench.undo),
    button("Cancel", close),
    bench.saveButton,
  );
  const legend = h("div.legend-keys");
  const dialog = h(
    "dialog.correction",
    { "aria-label": `The label of ${item.id}`, onclose: close },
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

  function close() {
    open.abort();
    dialog.close();
    dialog.remove();
  }

  document.querySelector("main").append(dialog);
  dialog.showModal();
  bench.show(item, { draft });
  legend.append(...keyLegend(bench.keys()));
}
