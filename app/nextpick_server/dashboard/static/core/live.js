// Fills a part of the page from the API: once, page by page, or again and again.

import { ApiError } from "./api.js";
import { fill, h, say } from "./dom.js";
import { action, failure, loading } from "./widgets.js";

const FOCUSABLE = "a, button, [tabindex]";

/** Loads once, unlike `watch`, so that what someone has typed is never drawn over. `reload()` starts again. */
export function loaded(load, render) {
  const element = h("div.flow");
  function reload() {
    fill(element, loading());
    load().then(
      (data) => fill(element, render(data)),
      (error) => fill(element, h("div.card", failure(error, reload))),
    );
  }
  reload();
  return Object.assign(element, { reload });
}

/** Hands the entries of the page `first` to `add`. Gives a button that does so for each `next(cursor)`. */
export function morePages(first, next, add) {
  const element = h("div.more-items");
  function take({ data, next_cursor }) {
    add(data);
    fill(element, next_cursor && action("Show more", () => next(next_cursor).then(take)));
  }
  take(first);
  return element;
}

/** Runs `work` now and after each pause, while the tab is in view. Returns a function that ends a pause. */
export function repeat(signal, seconds, work) {
  let timer, running, again;
  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || signal.aborted) return;
    running = true;
    try {
      await work();
    } finally {
      running = false;
      const pause = typeof seconds === "function" ? seconds() : seconds;
      timer = setTimeout(() => document.hidden || run(), again ? 0 : 1000 * pause);
    }
  }
  document.addEventListener("visibilitychange", () => document.hidden || run(), { signal });
  queueMicrotask(run);
  return run;
}

/** Polls the API once for any number of views. `seconds` may be a function of the latest data. */
export function watch(signal, seconds, load) {
  const views = [];
  let data, error;
  const pause = () => (error ? 5 : typeof seconds === "function" ? seconds(data) : seconds);
  const refresh = repeat(signal, pause, async () => {
    try {
      [data, error] = [await load(), null];
    } catch (caught) {
      error = caught;
      if (!(caught instanceof ApiError)) throw caught;
    }
    if (!signal.aborted) for (const update of views) update();
  });

  /** An element that shows `render(part(data))`, and is drawn again only when that part changes. */
  function view(render, part = (all) => all, quiet = false) {
    const [note, body] = [h("p.stale", { role: "status" }), h("div", !quiet && loading())];
    let shown;
    views.push(() => {
      const usable = data !== undefined && (!error || error.passing);
      say(note, error && usable && !quiet ? `${error.message} This may be out of date.` : "");
      const state = usable ? JSON.stringify([part(data)]) : error.message;
      if (state === shown || inUse(body)) return;
      shown = state;
      redraw(body, usable ? render(part(data)) : !quiet && h("div.card", failure(error, refresh)));
    });
    return h("div.live", note, body);
  }
  /** The same, but it leaves it to another view to say that the data is loading or missing. */
  const quietView = (render, part) => view(render, part, true);
  return { view, quietView, refresh };
}

/** Replacing a button between press and release would swallow the click. */
const inUse = (body) => body.matches(":active");

function redraw(body, content) {
  const all = (selector) => [...body.querySelectorAll(selector)];
  const identity = (element) => element.dataset.key ?? element.getAttribute("href") ?? element.textContent;
  const focused = body.contains(document.activeElement) ? identity(document.activeElement) : null;
  const scrolled = all(".scrolls").map((box) => [box.scrollLeft, box.scrollTop]);
  fill(body, content);
  all(".scrolls").forEach((box, index) => scrolled[index] && box.scrollTo(...scrolled[index]));
  if (focused !== null)
    all(FOCUSABLE)
      .find((element) => identity(element) === focused)
      ?.focus({ preventScroll: true });
}
