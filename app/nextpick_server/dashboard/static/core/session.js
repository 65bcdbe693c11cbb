// The API key, and what it may do.

import { lasting, thisTab } from "./storage.js";

export const session = Object.assign(new EventTarget(), {
  key: thisTab.get("key") ?? lasting.get("key"),
  /** The answer of `/keys/current`, or null while signed out. */
  caller: null,
});

export const may = (scope) => session.caller?.scopes.includes(scope) ?? false;

export function remember(key, beyondThisTab) {
  session.key = key;
  (beyondThisTab ? lasting : thisTab).set("key", key);
}

export function forget() {
  session.key = session.caller = null;
  lasting.remove("key");
  thisTab.remove("key");
}
