// The browser's storage can be full or switched off. The page then goes on from memory.

const PREFIX = "nextpick.";

function shelf(kind) {
  const memory = new Map();
  function attempt(use) {
    try {
      return use(window[kind]);
    } catch {
      return undefined;
    }
  }
  return {
    get: (name) => memory.get(name) ?? attempt((store) => JSON.parse(store.getItem(PREFIX + name))) ?? null,
    set(name, value) {
      const stored = attempt((store) => {
        store.setItem(PREFIX + name, JSON.stringify(value));
        return true;
      });
      if (stored) memory.delete(name);
      else memory.set(name, value);
    },
    remove(name) {
      memory.delete(name);
      attempt((store) => store.removeItem(PREFIX + name));
    },
    names() {
      const stored = (attempt(Object.keys) ?? []).filter((name) => name.startsWith(PREFIX));
      return [...new Set([...memory.keys(), ...stored.map((name) => name.slice(PREFIX.length))])];
    },
    /** Whether a value would outlive the page. */
    holds: (name) => !memory.has(name),
  };
}

export const lasting = shelf("localStorage");
export const thisTab = shelf("sessionStorage");

/** The name of an entry about one pool. A later pool of the same name starts afresh. */
export const poolEntry = (topic, pool, ...more) =>
  `${topic}.${JSON.stringify([pool.name, pool.created_at, ...more])}`;

const MOST_KEPT_CHARACTERS = 1_000_000;

/** Stores `snapshot()` in the tab whenever the page is left or hidden, for a reload to start from. */
export function keepOnLeaving(signal, name, snapshot) {
  const keep = () => thisTab.set(name, snapshot());
  document.addEventListener("visibilitychange", keep, { signal });
  addEventListener("pagehide", keep, { signal });
  signal.addEventListener("abort", keep);
}

/** As many of the last entries as a tab can be trusted to store. Items may hold whole images. */
export function newestThatFit(entries) {
  let room = MOST_KEPT_CHARACTERS;
  return entries.slice(entries.findLastIndex((entry) => (room -= JSON.stringify(entry).length) < 0) + 1);
}
