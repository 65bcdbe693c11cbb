// Invites people to a pool, each with a key of their own.

import { get, getAll, post, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { field, form, select } from "../core/forms.js";
import { poolLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { askFirst } from "../core/question.js";
import { annotatorName, remember, session, setAnnotatorName } from "../core/session.js";
import { save } from "../core/transfer.js";
import { action, badge, button, card, command, notice, tableCard } from "../core/widgets.js";
import { poolFrame } from "../pools/frame.js";
import { mistakesPanel } from "./mistakes.js";

const ROLES = {
  annotate: "Annotator: labels under their own name",
  read: "Viewer: sees and downloads everything",
  write: "Lead: also reviews, uploads and changes settings",
};
const SCOPES = { annotate: "label", read: "see", write: "lead", admin: "administer" };
const THIS_MACHINE = /^(localhost|127\.[\d.]+|\[::1\])$/;

function secretCard(title, text, secret, fileName, ...more) {
  const copy = action("Copy", async () => {
    await navigator.clipboard.writeText(secret);
    fill(copy.firstChild, "Copied");
  });
  const keep = button("Save as a file", () => save(new Blob([`${secret}\n`]), fileName));
  const actions = h("div.actions", navigator.clipboard && copy, keep);
  return card(
    title,
    "It is shown this once",
    h("div.flow.tight", h("p", text), command(secret), actions, more),
  );
}

/** From the first key on every request needs one, so this browser takes the first for itself. */
async function becomeAdmin() {
  const { secret } = await post("keys", { name: "admin", scopes: ["admin"] });
  remember(secret, true);
  const text =
    "This browser stays signed in with it. Keep a copy: you need it after signing out, " +
    "and as NEXTPICK_API_KEY for scripts and the command line.";
  return secretCard("Your admin key", text, secret, "nextpick-admin-key.txt");
}

function invitation(pool, { name, scopes, secret }) {
  const address = new URL(poolLink(pool, scopes.includes("annotate") ? "label" : ""), location.href);
  return secretCard(
    `Invitation for ${name}`,
    "Send this in private. Whoever has the key can act under that name.",
    `Open ${address}\nand sign in with the key ${secret}`,
    `${pool}-invitation.txt`,
    THIS_MACHINE.test(location.hostname) &&
      notice(
        "warn",
        "This address works only on this computer. For others, start the service with --host and give them its name.",
      ),
  );
}

async function makeKey(key) {
  try {
    return await post("keys", key);
  } catch (error) {
    if (error.code !== "annotator_taken") throw error;
  }
  await askFirst(
    `${key.name} has a key already`,
    "Whoever labels under one name counts as one person, and changes that name's answers. " +
      "Invite anyone else under another name.",
    "It is the same person",
  );
  return post("keys", { ...key, same_person: true });
}

function keysCard(pool, keys, refresh) {
  const shown = keys.filter(({ pools }) => !pools || pools.includes(pool));
  async function revoke({ id, name, pools }) {
    const reach = pools?.length === 1 ? "" : " It stops working for all its pools.";
    await askFirst(`Revoke the key of ${name}?`, `Their labels stay.${reach}`, "Revoke");
    await send("DELETE", `keys/${id}`);
    refresh();
  }
  function state(key) {
    if (key.revoked_at) return badge("revoked");
    if (key.id === session.caller.id) return badge("you", "busy");
    return action("Revoke", () => revoke(key), { "aria-label": `Revoke the key of ${key.name}` });
  }
  const columns = [
    ["Name", (key) => h("bdi", key.name), "wraps"],
    ["May", (key) => key.scopes.map((scope) => SCOPES[scope] ?? scope).join(", ")],
    ["Pools", (key) => key.pools?.join(", ") ?? "All", "wraps extra"],
    ["Made", (key) => ago(key.created_at), "number extra"],
    ["Key", state, "number"],
  ];
  return tableCard("Who has a key", null, columns, shown);
}

export function teamPage({ name: pool }) {
  const [person, role] = [
    h("input", { required: true, maxlength: 100 }),
    select(Object.entries(ROLES), "annotate", { class: "wide" }),
  ];
  const secrets = h("div.flow");
  const list = loaded(
    () => getAll("keys"),
    (keys) => keysCard(pool, keys, list.reload),
  );
  const isOpen = () => !session.key && session.caller.name === null;
  const warning =
    isOpen() &&
    notice(
      "warn",
      "The service has no keys yet. From the first invitation on it asks everyone for one, so you get an admin key with it.",
    );

  async function invite() {
    const name = person.value.trim();
    if (!name) throw new Error("Give the person's name.");
    if (isOpen()) {
      const ownName = annotatorName();
      secrets.append(await becomeAdmin());
      warning.remove();
      session.caller = await get("keys/current");
      // Under a second name, the inviter could vote twice on an item and not undo their own labels.
      if (ownName) setAnnotatorName(ownName);
      session.dispatchEvent(new Event("change"));
    }
    secrets.append(invitation(pool, await makeKey({ name, scopes: [role.value], pools: [pool] })));
    person.value = "";
    list.reload();
  }

  const fields = h("div.fields", field("Name", person), field("Role", role));
  return [
    poolFrame(pool, "Team"),
    h(
      "div.flow.narrow",
      card("Invite someone", "Their key opens this pool alone", form("Invite", invite, warning, fields)),
      secrets,
      list,
      mistakesPanel(pool),
    ),
  ];
}
