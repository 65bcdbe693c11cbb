// Finds classes by what has been typed, best first.

function plain(text) {
  const unaccented = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented
    .toLowerCase()
    .replace(/[\s_/.-]+/g, " ")
    .trim();
}

const WHOLE_GRADES = 2;

/**
 * The `names` that match, and whether the first `isWhole`ly what was typed. Among equally good matches, those of
 * `preferred` come first, in its order.
 */
export function search(classes, typed, preferred) {
  if (!typed) return { names: classes };
  const query = plain(typed);
  // A sign alone would otherwise be the start of every name.
  if (!query) return { names: classes.filter((name) => name === typed), isWhole: classes.includes(typed) };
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
  const place = ({ name }) => (preferred.includes(name) ? preferred.indexOf(name) : preferred.length);
  const found = classes
    .map(grade)
    .filter((match) => match.grade >= 0)
    .sort((a, b) => a.grade - b.grade || place(a) - place(b) || a.name.length - b.name.length);
  return { names: found.map((match) => match.name), isWhole: found[0]?.grade < WHOLE_GRADES };
}
