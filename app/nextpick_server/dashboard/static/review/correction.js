// Gives an item any label, with the labelling page's editor.

import { h } from "../core/dom.js";
import { button, openDialog } from "../core/widgets.js";
import { keyLegend } from "../editors/keys.js";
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
  const controls = [bench.onItem && button("Undo", bench.undo), button("Cancel", close)];
  const [desk, legend] = [bench.layout(h("div.caption", h("code", item.id)), controls), h("div.legend-keys")];
  const dialog = openDialog("correction", `The label of ${item.id}`, desk, legend);
  dialog.addEventListener("close", close);
  // Escape also ends a search or a selection, and one too many must not throw work away.
  dialog.addEventListener("cancel", (event) => bench.hasEdits() && event.preventDefault());

  function close() {
    resolve(undefined);
    open.abort();
    dialog.close();
    dialog.remove();
  }

  bench.show(item, { draft });
  legend.append(...keyLegend(bench.keys()));
  return promise;
}
