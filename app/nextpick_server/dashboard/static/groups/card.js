// One group: its telling words, its typical items, and its name.

import { get, poolPath, post } from "../core/api.js";
import { fill, h, say } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { form } from "../core/forms.js";
import { itemsLink } from "../core/links.js";
import { may } from "../core/session.js";
import { lasting, poolEntry } from "../core/storage.js";
import { action, badge, button } from "../core/widgets.js";
import { hasImage, inBrief } from "../items/summary.js";
import { ended } from "../jobs/parts.js";
import { consentToEndMachineLabels } from "../project/consent.js";
import { openMembers } from "./members.js";

const [TEXTS, IMAGES] = [4, 8];

/** The service knows only that an item has no suggestion, so a second naming needs these from the browser. */
function leftOutOf(pool, grouping, group) {
  const entry = poolEntry("leftOut", pool);
  const all = () => (lasting.get(entry)?.grouping === grouping ? lasting.get(entry).groups : {});
  return {
    get: () => all()[group] ?? [],
    set: (ids, number = group) => lasting.set(entry, { grouping, groups: { ...all(), [number]: ids } }),
  };
}

export function groupCard({ signal, pool, canName, refresh, nextNumber }, grouping, group) {
  const path = `${poolPath(pool.name)}/groups/${group.group}`;
  const leftOut = leftOutOf(pool, grouping, group.group);
  const [examples, state, aside] = [h("ul.examples"), h("span"), h("span.muted")];
  const title = `Group ${group.group}`;
  const input = h("input", {
    list: "class-names",
    maxlength: 200,
    dir: "auto",
    autocomplete: "off",
    placeholder: "A class for these items",
    "aria-label": `The class of group ${group.group}`,
  });
  let name;

  async function save(wanted, leave_out) {
    if (wanted && !(await get(poolPath(pool.name))).classes.includes(wanted)) {
      await consentToEndMachineLabels(pool.name, "A new class");
    }
    if (wanted || name) update(await post(`${path}/name`, { name: wanted, leave_out, grouping }));
    leftOut.set(leave_out);
    update({ name });
    refresh();
  }

  async function nameIt() {
    await save(input.value.trim() || null, leftOut.get());
    if (element.contains(document.activeElement)) element.nextElementSibling?.querySelector("input")?.focus();
  }

  async function split() {
    leftOut.set(leftOut.get(), nextNumber());
    const { warnings } = await ended(await post(`${path}/split`, { grouping }), signal);
    await refresh();
    if (warnings.length) throw new Error(warnings[0]);
  }

  function update(latest) {
    if (latest.name !== name && input.value.trim() === (name ?? "")) input.value = latest.name ?? "";
    name = latest.name;
    fill(state, name && badge(h("bdi", name), "good"));
    say(aside, leftOut.get().length ? ` · ${count(leftOut.get().length)} left out` : "");
  }

  async function loadExamples() {
    const ids = group.examples.slice(0, IMAGES);
    const { data } = await get(`${poolPath(pool.name)}/items`, { id: ids });
    const pictured = data.some(hasImage);
    const typical = data
      .sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id))
      .slice(0, pictured ? IMAGES : TEXTS);
    examples.classList.toggle("pictured", pictured);
    examples.replaceChildren(...typical.map((item) => h("li", inBrief(item))));
  }

  const naming = form("Name", nameIt, input);
  naming.className = "search";
  const leave = () => openMembers(pool.name, group.group, leftOut.get(), (ids) => save(name, ids));
  const element = h(
    "article.card.group",
    { "aria-label": title },
    h("header", h("h2", { dir: "auto" }, group.words.slice(0, 4).join(", ") || title), state),
    h(
      "div",
      h("a", { href: itemsLink(pool.name, { group: group.group }) }, counted(group.size, "item")),
      aside,
    ),
    examples,
    canName && naming,
    may("write") &&
      h("div.actions", canName && button("Leave out…", leave), group.size > 1 && action("Split", split)),
  );
  // A hundred groups of photographs are too much to fetch at once.
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      loadExamples().catch((error) => fill(examples, h("li.refusal", error.message)));
    },
    { rootMargin: "600px" },
  );
  observer.observe(element);
  update(group);
  return { element, update };
}
