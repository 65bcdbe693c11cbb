// One annotator at work on one pool.

import { get, poolPath } from "../core/api.js";
import { followPool } from "../core/classes.js";
import { fill, h, say } from "../core/dom.js";
import { count, joined } from "../core/format.js";
import { classesOf, same } from "../core/label.js";
import { jobLink, poolLink } from "../core/links.js";
import { repeat } from "../core/live.js";
import { guardRepeats } from "../core/repeats.js";
import { may } from "../core/session.js";
import { lasting } from "../core/storage.js";
import { taskOf } from "../core/tasks.js";
import { button, notice, toggle } from "../core/widgets.js";
import { chord, keepsFocus, keyLegend } from "../editors/keys.js";
import { workbench } from "../editors/workbench.js";
import { goalInBrief } from "../pools/goal.js";
import { noticeList } from "../pools/notices.js";
import { consentToChangeLabel } from "../project/consent.js";
import { openFeed } from "./feed.js";
import { openHistory, renameItem } from "./history.js";
import { askForNote } from "./note.js";
import { outbox, refused, submit, waiting } from "./outbox.js";
import { activity, withoutItem } from "./states.js";
import { describe } from "./unsaved.js";

const LOST =
  "Your hold on this item ran out, so someone else may have labelled it. Your answer will not replace theirs.";

/** The model's class sways people, so it is shown only when asked for. Spans and boxes are work saved. */
function guessFor(item, pool, hints) {
  if (item.suggestion) return { label: item.suggestion.label, by: item.suggestion.source };
  // A ranking may be older than a change of classes, and must not bring an old name back.
  const proposal = item.proposal?.filter((part) => pool.classes.includes(part.label ?? part));
  if (proposal && (hints || taskOf(pool).hasParts)) return { label: proposal };
  return hints && item.prediction != null ? { label: item.prediction } : null;
}

function renaming(names) {
  const changes = [...names].slice(0, 3).map(([old, name]) => `“${old}” is now “${name}”`);
  return `Classes were renamed: ${changes.join(", ")}${names.size > 3 ? " and more" : ""}.`;
}

export function desk(signal, pool, annotator) {
  const [caption, warning, legend, ranking] = [h("div.caption"), h("div"), h("div.legend-keys"), h("span")];
  const [tally, saved, last] = [h("span"), h("span.saved"), h("p.last", { role: "status" })];
  const [news, notices] = [h("div", { role: "status" }), h("div.flow.tight", { role: "status" })];
  /** Classes that were added here. The service learns of one only when its first label arrives. */
  const added = new Set();
  const history = openHistory(signal, pool, annotator, keepDraft);
  const bench = workbench(signal, pool, {
    onAnswer: (label) => (corrects({ label }) ? withConsent(() => answer({ label })) : answer({ label })),
    onSkip: () => earlier || answer({ skip: true }),
    onBack: () => look(-1),
    onForward: () => look(1),
    onEdit: drawControls,
    otherClasses: () => added,
  });
  const acted = guardRepeats(signal, bench.endsItem);
  const feed = openFeed({ signal, pool, annotator, onChange: draw });
  const backButton = button("‹", () => look(-1), { "aria-label": "Look back" });
  const forwardButton = button("›", () => look(1), { "aria-label": "Forward" });
  const undoButton = button("Undo", () => (bench.hasEdits() ? bench.undo() : withConsent(withdraw)));
  const skipButton = button("Skip", bench.skip);
  const noteButton = button("Note for the lead…", skipWithNote, { class: "link" });
  const guidelines = h("p", { dir: "auto" });
  const guidance = h(
    "section.card.guidelines",
    { "aria-label": "Guidelines", tabindex: 0 },
    h("h2", "Guidelines"),
    guidelines,
  );
  let [labelled, shown, noticed, hints] = [0, undefined, undefined, lasting.get("hints") ?? false];
  /** Where the goal stands, and the item that the news is about. */
  let [goalProgress, overruled] = [null, null];
  /** The entry of the history that is being looked back at. */
  let earlier;

  const send = (item, given) =>
    submit({ pool: pool.name, annotator, id: item.id, class_epoch: pool.class_epoch, ...given });

  const corrects = (given) => earlier && !same(given, earlier.given);
  // A question that is cancelled needs no further word.
  const withConsent = (change) => consentToChangeLabel(pool).then(change, () => {});

  /** What is changed while looking back counts only once it is saved. */
  function keepDraft() {
    if (!earlier && bench.draft() !== undefined) history.drafts.set(shown.id, bench.draft());
  }

  function look(step) {
    const place = (earlier ? history.answers.indexOf(earlier) : history.answers.length) + step;
    if (place < 0 || place > history.answers.length) return;
    keepDraft();
    earlier = history.answers[place];
    draw();
  }

  function answer(given) {
    keepDraft();
    const isNews = !earlier || corrects(given);
    const { item, given: before } = earlier ?? { item: feed.take() };
    if (!given.skip) history.drafts.delete(item.id);
    if (earlier) earlier.given = given;
    else history.add(item, given);
    earlier = undefined;
    for (const name of classesOf(given.label)) if (!pool.classes.includes(name)) added.add(name);
    labelled += !given.skip && (!before || before.skip) ? 1 : 0;
    if (before?.skip) send(item, { unskip: true });
    if (isNews) send(item, given);
    say(last, `${item.id}: ${describe(given)}`);
    draw();
    acted();
  }

  function skipWithNote() {
    const [item] = feed.items;
    askForNote((note) => {
      // The queue may have moved on while the note was written.
      if (feed.items[0] === item) answer({ skip: true, note });
      else send(item, { skip: true, note });
      bench.stage.focus({ preventScroll: true });
    });
  }

  /** Takes back the answer that is being looked at, or else the last one, and holds its item again. */
  function withdraw() {
    keepDraft();
    const [{ item, given }] = history.answers.splice(earlier ? history.answers.indexOf(earlier) : -1, 1);
    earlier = undefined;
    const inUse = new Set(history.answers.flatMap((other) => classesOf(other.given.label)));
    for (const name of added) if (!inUse.has(name)) added.delete(name);
    if (!given.skip) history.drafts.set(item.id, given.label);
    labelled = Math.max(0, labelled - (given.skip ? 0 : 1));
    if (item.id === overruled) fill(news);
    feed.putBack(item);
    send(item, given.skip ? { unskip: true } : { label: null });
    say(last, `Undone. ${item.id} was: ${describe(given)}`);
    draw();
    acted();
  }

  function startOf(item) {
    const draft = history.drafts.get(item.id);
    if (!earlier) return { draft, guess: guessFor(item, pool, hints) };
    const { label } = earlier.given;
    return { draft: label ?? draft, guess: typeof label === "string" ? { label, by: "your answer" } : null };
  }

  function itemNotice(item) {
    if (!earlier) return item?.lost && notice("warn", LOST);
    const given = earlier.given.skip
      ? "You skipped this item"
      : ["You answered ", h("bdi", describe(earlier.given))];
    return notice("busy", [h("strong", "Looking back. "), given, ". That stands unless you answer again."]);
  }

  function draw() {
    feed.items.forEach(bench.prepare);
    const item = earlier?.item ?? feed.items[0];
    const { reason, error, goalReached } = feed;
    const state = item ?? [reason, goalReached, error?.message, pool.counts.items > 0, activity(pool)].join();
    if (state !== shown) {
      const first = item && typeof shown === "string";
      shown = state;
      if (item) bench.show(item, startOf(item));
      else bench.showInstead(withoutItem(feed, pool));
      // The page's heading may have pushed a part of the desk off the screen.
      if (first) bench.stage.closest(".desk").scrollIntoView({ block: "nearest" });
    }
    fill(
      caption,
      item && h("code", item.id),
      item?.suggestion && h("span", "Suggested by ", h("bdi", item.suggestion.source)),
      !item?.suggestion && item?.proposal?.[0]?.label && h("span", "Dashed marks are the model's proposals"),
      hints && item?.explanation.reason && h("span", item.explanation.reason),
    );
    fill(warning, itemNotice(item));
    if (!same(feed.notices, noticed)) fill(notices, noticeList((noticed = feed.notices), pool.name));
    drawControls();
    drawProgress();
  }

  function drawControls() {
    backButton.disabled = !history.answers.length || earlier === history.answers[0];
    forwardButton.disabled = !earlier;
    undoButton.disabled = !history.answers.length && !bench.hasEdits();
    skipButton.disabled = noteButton.disabled = !feed.items.length || Boolean(earlier);
    const looking = taskOf(pool).hasClasses && !bench.onItem ? ["←", "→"] : [chord("Z"), chord("Shift+Z")];
    fill(legend, keyLegend([...bench.keys(), [[chord("K")], "skip"], [looking, "look back and return"]]));
  }

  function drawProgress() {
    const unsaved = waiting().length + refused().length;
    // A goal does not need the whole pool, so its size would mislead.
    const rest = pool.goal ? goalProgress : `${count(pool.counts.remaining)} left in the pool`;
    say(tally, joined(" · ", `${count(labelled)} labelled here`, !feed.goalReached && rest));
    say(saved, unsaved ? `${count(unsaved)} unsaved` : "All saved");
    saved.classList.toggle("pending", unsaved > 0);
  }

  async function followGoal() {
    if (!pool.goal || !may("read")) return;
    goalProgress = await get(`${poolPath(pool.name)}/goal`).then(goalInBrief, () => null);
    drawProgress();
  }

  function tell(text, about = null) {
    overruled = about;
    const dismiss = button("Dismiss", () => fill(news));
    fill(news, keepsFocus(notice("busy", text, dismiss)));
  }

  function follow(latest) {
    pool = latest;
    for (const name of added) if (pool.classes.includes(name) || pool.renamed.has(name)) added.delete(name);
    if (pool.renamed.size) tell(renaming(pool.renamed));
    for (const item of feed.items) renameItem(item, pool.renamed);
    say(guidelines, pool.guidelines ?? "");
    guidance.hidden = !pool.guidelines;
    history.follow(pool);
    bench.follow(pool);
    const text = pool.ranking ? `Round ${pool.ranking.round}` : "";
    if (text !== ranking.textContent) {
      fill(ranking, text && may("read") ? h("a", { href: jobLink(pool.ranking.job) }, text) : text);
    }
    draw();
  }

  function showHints(wanted) {
    lasting.set("hints", (hints = wanted));
    keepDraft();
    shown = undefined;
    bench.stage.focus({ preventScroll: true });
    draw();
  }

  function onOverruled({ detail }) {
    if (detail.pool !== pool.name) return;
    tell(
      `${detail.id} already had another label, which stands. Yours is kept as a vote for review.`,
      detail.id,
    );
  }

  follow(pool);
  followPool(signal, pool, follow);
  repeat(signal, 5, followGoal);
  outbox.addEventListener("change", drawProgress, { signal });
  outbox.addEventListener("overruled", onOverruled, { signal });
  return [
    bench.layout([caption, warning], [last, backButton, forwardButton, undoButton, skipButton], guidance),
    // Below the desk, since a notice that came above it would move the classes under the pointer.
    h("div.desk-notices", news, notices),
    h(
      "div.desk-status",
      h("div", saved, tally, ranking),
      h(
        "div",
        noteButton,
        h("a", { href: poolLink(pool.name, "answers") }, "Your answers"),
        toggle("Show the model's guess and reason", hints, showHints),
      ),
    ),
    legend,
  ];
}
