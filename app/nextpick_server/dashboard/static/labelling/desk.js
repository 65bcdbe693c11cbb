// One annotator at work on one pool.

import { get, poolPath } from "../core/api.js";
import { fill, h, say } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { itemView } from "../core/item.js";
import { jobLink } from "../core/links.js";
import { repeat } from "../core/live.js";
import { may } from "../core/session.js";
import { lasting } from "../core/storage.js";
import { button, notice, toggle } from "../core/widgets.js";
import { openFeed } from "./feed.js";
import { keyLegend, listen } from "./keys.js";
import { outbox, refused, submit, waiting } from "./outbox.js";
import { classPicker } from "./picker.js";
import { activity, withoutItem } from "./states.js";
import { describe } from "./unsaved.js";

const UNDO_DEPTH = 200;

export function desk(signal, pool, annotator) {
  const several = pool.task === "multilabel";
  const stage = h("div.stage", {
    "aria-live": "polite",
    tabindex: 0,
    role: "group",
    "aria-label": "The item",
  });
  const [caption, warning, legend, ranking] = [h("div.caption"), h("div"), h("div.legend-keys"), h("span")];
  const [tally, saved, last] = [h("span"), h("span.saved"), h("p.last", { role: "status" })];
  const picker = classPicker(choose);
  const feed = openFeed({ signal, pool, annotator, onChange: draw });
  const controls = {
    undo: button("Undo", undo),
    skip: button("Skip", skip),
    save: several && button("Save", save, { class: "primary" }),
  };
  const [history, added] = [[], new Set()];
  let [labelled, chosen, shown, hints] = [0, new Set(), undefined, lasting.get("hints") ?? false];

  function answer(given) {
    if (!feed.items.length) return;
    const item = feed.take();
    history.push({ item, given });
    history.splice(0, history.length - UNDO_DEPTH);
    labelled += given.skip ? 0 : 1;
    submit({ pool: pool.name, annotator, id: item.id, ...given });
    say(last, `${item.id}: ${describe(given)}`);
    draw();
  }

  function choose(name) {
    if (!pool.classes.includes(name)) added.add(name);
    if (!several) return answer({ label: name });
    if (!chosen.delete(name)) chosen.add(name);
    markClasses();
  }

  function save() {
    if (several) answer({ label: [...chosen] });
  }

  function skip() {
    answer({ skip: true });
  }

  function undo() {
    if (!history.length) return;
    const { item, given } = history.pop();
    feed.putBack(Object.assign(item, { earlier: given, lost: false }));
    if (!given.skip) {
      labelled -= 1;
      submit({ pool: pool.name, annotator, id: item.id, label: null });
    }
    say(last, `Undone. ${item.id} was: ${describe(given)}`);
    draw();
  }

  function markClasses() {
    picker.reset({
      guess: hints ? feed.items[0]?.prediction : undefined,
      chosen: several ? chosen : undefined,
    });
    if (several) say(controls.save, `Save ${counted(chosen.size, "class", "classes")}`);
  }

  function draw() {
    for (const held of feed.items) held.view ??= itemView(held.data);
    const [item] = feed.items;
    const state = item ?? `${feed.reason} ${feed.error?.message} ${pool.counts.items > 0} ${activity(pool)}`;
    if (state !== shown) {
      shown = state;
      chosen = new Set(several ? item?.earlier?.label : []);
      fill(stage, item ? item.view : withoutItem(feed, pool));
      stage.scrollTop = 0;
      markClasses();
    }
    fill(
      caption,
      item && h("code", item.id),
      hints && item?.explanation.reason && h("span", item.explanation.reason),
    );
    fill(
      warning,
      item?.lost && notice("warn", "Your hold on this item ran out, so someone else may have labelled it."),
    );
    controls.undo.disabled = !history.length;
    controls.skip.disabled = !item;
    if (several) controls.save.disabled = !item;
    fill(legend, keyLegend({ digits: picker.hasDigits(), several }));
    drawProgress();
  }

  function drawProgress() {
    const unsaved = waiting().length + refused().length;
    say(tally, `${count(labelled)} labelled here · ${count(pool.counts.remaining)} left in the pool`);
    say(saved, unsaved ? `${count(unsaved)} unsaved` : "All saved");
    saved.classList.toggle("pending", unsaved > 0);
  }

  function followPool(latest) {
    pool = latest;
    // A class that was added here is unknown to the service until its first label has arrived.
    for (const name of added) if (pool.classes.includes(name) || !pool.open_classes) added.delete(name);
    picker.setClasses([...pool.classes, ...added], pool.open_classes);
    const text = pool.ranking ? `Round ${pool.ranking.round}` : "";
    if (text !== ranking.textContent) {
      fill(ranking, text && may("read") ? h("a", { href: jobLink(pool.ranking.job) }, text) : text);
    }
    draw();
  }

  function showHints(wanted) {
    lasting.set("hints", (hints = wanted));
    markClasses();
    draw();
  }

  followPool(pool);
  // The feed reports a service that cannot be reached.
  repeat(signal, 2, async () => {
    const latest = await get(poolPath(pool.name)).catch(() => pool);
    if (JSON.stringify(latest) !== JSON.stringify(pool)) followPool(latest);
  });
  outbox.addEventListener("change", drawProgress, { signal });
  listen(signal, picker, { undo, skip, save });
  return [
    h(
      "div.desk",
      h(
        "section.card.work",
        { "aria-label": "Item" },
        caption,
        warning,
        stage,
        h("footer", last, Object.values(controls)),
      ),
      h("section.card", { "aria-label": "Classes" }, picker.element),
    ),
    h(
      "div.desk-status",
      h("div", saved, tally, ranking),
      toggle("Show the model's guess and reason", hints, showHints),
    ),
    legend,
  ];
}
