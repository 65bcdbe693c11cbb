// Signs in, and shows the page that the address names.

import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { showMainNavigation } from "./core/links.js";
import { forget, may, session, signedOutElsewhere } from "./core/session.js";
import { lasting } from "./core/storage.js";
import { button, emptyCard, failure, heading, loading } from "./core/widgets.js";
import { groupsPage } from "./groups/page.js";
import { browsePage } from "./items/page.js";
import { jobPage } from "./jobs/job.js";
import { jobsPage } from "./jobs/list.js";
import { timingsPage } from "./jobs/timings.js";
import { answersPage } from "./labelling/answers.js";
import { labellingPage } from "./labelling/page.js";
import { unsavedBanner } from "./labelling/unsaved.js";
import { mapPage } from "./pools/map.js";
import { poolsPage } from "./pools/overview.js";
import { poolPage } from "./pools/pool.js";
import { resultsPage } from "./project/results.js";
import { settingsPage } from "./project/settings.js";
import { itemsPage, newProjectPage, setupPage } from "./project/start.js";
import { rankPage } from "./project/strategy.js";
import { teamPage } from "./project/team.js";
import { reviewPage } from "./review/page.js";
import { signInPage } from "./signin.js";

const ROUTES = [
  { path: /^\/?$/, section: "Pools", page: poolsPage },
  { path: /^\/pools\/([\w.-]+)$/, section: "Pools", page: poolPage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/map$/, section: "Pools", page: mapPage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/review$/, section: "Pools", page: reviewPage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/label$/, section: "Pools", page: labellingPage, scope: "annotate" },
  { path: /^\/new$/, section: "Pools", page: newProjectPage, scope: "write" },
  { path: /^\/pools\/([\w.-]+)\/items$/, section: "Pools", page: itemsPage, scope: "write" },
  { path: /^\/pools\/([\w.-]+)\/setup$/, section: "Pools", page: setupPage, scope: "write" },
  { path: /^\/pools\/([\w.-]+)\/settings$/, section: "Pools", page: settingsPage, scope: "write" },
  { path: /^\/pools\/([\w.-]+)\/rank$/, section: "Pools", page: rankPage, scope: "write" },
  { path: /^\/pools\/([\w.-]+)\/browse$/, section: "Pools", page: browsePage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/groups$/, section: "Pools", page: groupsPage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/answers$/, section: "Pools", page: answersPage, scope: "annotate" },
  { path: /^\/pools\/([\w.-]+)\/results$/, section: "Pools", page: resultsPage, scope: "read" },
  { path: /^\/pools\/([\w.-]+)\/team$/, section: "Pools", page: teamPage, scope: "admin" },
  { path: /^\/jobs$/, section: "Jobs", page: jobsPage, scope: "read" },
  { path: /^\/jobs\/([\w-]+)$/, section: "Jobs", page: jobPage, scope: "read" },
  { path: /^\/timings$/, section: "Timings", page: timingsPage, scope: "read" },
];

const main = document.querySelector("main");
const account = document.querySelector("#account");
let visit = new AbortController();

/** Ends the page before, with its polls and leases. */
function show(page) {
  visit.abort();
  visit = new AbortController();
  fill(main, page(visit.signal));
  main.querySelector(".tabs [aria-current]")?.scrollIntoView({ inline: "center" });
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function deadEnd(title, text) {
  return [heading(title), emptyCard(text, h("a", { href: "#/" }, "Go to the pools"))];
}

function route() {
  if (!session.caller) return;
  const [path, query] = location.hash.slice(1).split("?");
  const found = ROUTES.find((candidate) => candidate.path.test(path));
  showMainNavigation(found?.section, { reads: may("read") });
  show((signal) => {
    if (!found) return deadEnd("Not found", "There is no page at this address.");
    if (found.scope && !may(found.scope)) {
      return deadEnd("Not allowed", `This page needs a key with the scope “${found.scope}”.`);
    }
    const filters = Object.fromEntries(new URLSearchParams(query));
    return found.page({ signal, name: found.path.exec(path)[1], filters });
  });
}

function signOut({ reason, everywhere = false } = {}) {
  // First, so that the page can still give its leases back with the key.
  show(() => signInPage(reason, start));
  session.lapsed = reason ? session.caller : null;
  forget({ everywhere });
  session.dispatchEvent(new Event("change"));
  showMainNavigation(null, { reads: false });
}

async function start() {
  if (signedOutElsewhere() && session.key && session.key !== lasting.get("key")) return signOut();
  if (!session.key && document.documentElement.dataset.keys === "required") return signOut();
  show(() => loading());
  try {
    session.caller = await get("keys/current");
  } catch (error) {
    if (error.status !== 401) show(() => h("div.card", failure(error, start)));
    return;
  }
  session.dispatchEvent(new Event("change"));
  route();
}

session.addEventListener("change", () => {
  const name = session.caller?.name;
  const leave = button("Sign out", () => signOut({ everywhere: true }));
  fill(account, name && [h("span.muted", { title: name }, name), leave]);
});
session.addEventListener("refused", ({ detail }) => {
  if (session.key || !main.querySelector("#key")) signOut({ reason: session.key && detail.message });
});
for (const event of ["storage", "visibilitychange", "pageshow"]) {
  addEventListener(event, () => signedOutElsewhere() && session.key && signOut());
}
addEventListener("hashchange", route);
document.body.append(unsavedBanner());
start();
