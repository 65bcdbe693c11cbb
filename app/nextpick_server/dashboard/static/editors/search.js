// Finds classes by what has been typed, best first.

function plain(text) {
  const unaccented = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented
    .toLowerCase()
    .replace(/[\s_/.-]+/g, " ")
    .trim();
}

/** How well a class matches: by its whole name, by the starts of its words, or only inside a word. */
const FITS = ["whole", "whole", "start", "start", "inside"];

/** The `names` that match, and the `fit` of the first. */
export function search(classes, typed) {
  if (!typed) return { names: classes };
  const query = plain(typed);
  const terms = query.split(" ");
  const tests = [
    (_, name) => name === typed,
    (text) => text === query,
    (text) => text.startsWith(query),
    (text) => terms.every((term) => ` ${text}`.includes(` ${term}`)),
    (text) => terms.every((term) => text.includes(term)),
  ];
  const grade = (name) => {
    const text = plain(name);
    return { name, grade: tests.findIndex((test) => test(text, name)) };
  };
  const found = classes
    .map(grade)
    .filter((match) => match.grade >= 0)
    .sort((a, b) => a.grade - b.grade || a.name.length - b.name.length);
  return { names: found.map((match) => match.name), fit: FITS[found[0]?.grade] };
}
