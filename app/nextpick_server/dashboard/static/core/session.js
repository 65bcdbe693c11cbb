// The API key, what it may do, and what this browser keeps for it.

import { lasting, thisTab } from "./storage.js";

export const session = Object.assign(new EventTarget(), {
  key: thisTab.get("key") ?? lasting.get("key"),
  /** The answer of `/keys/current`, or null while signed out. */
  caller: null,
  /** The caller whose key the service stopped taking, until someone signs in. */
  lapsed: null,
});

export const may = (scope) => session.caller?.scopes.includes(scope) ?? false;

/** Tells keys apart without their secrets. Null while the service has no keys. */
export const ownerOf = (caller) => caller.id ?? caller.name;

const nameEntry = () => ["annotator", ownerOf(session.caller)].filter(Boolean).join(".");

/** The name that the key is tied to, or else the one that was last given with it. */
export const annotatorName = () =>
  session.caller.annotator ?? lasting.get(nameEntry()) ?? lasting.get("annotator");
/** The same, or else the name of the key. */
export const usualName = () => annotatorName() ?? session.caller.name;
export const setAnnotatorName = (name) => lasting.set(nameEntry(), name);

export function remember(key, beyondThisTab) {
  session.key = key;
  (beyondThisTab ? lasting : thisTab).set("key", key);
  thisTab.set("signOuts", signOuts());
  // A name that was kept for no key in particular is not this one's.
  lasting.remove("annotator");
}

export function forget({ everywhere }) {
  if (everywhere || lasting.get("key") === session.key) lasting.remove("key");
  if (everywhere) lasting.set("signOuts", signOuts() + 1);
  session.key = session.caller = null;
  for (const name of thisTab.names()) thisTab.remove(name);
}

const signOuts = () => lasting.get("signOuts") ?? 0;

/** Whether another tab has signed out since this one last asked. A tab that slept hears no event. */
export function signedOutElsewhere() {
  const seen = thisTab.get("signOuts") ?? signOuts();
  thisTab.set("signOuts", signOuts());
  return seen < signOuts();
}
