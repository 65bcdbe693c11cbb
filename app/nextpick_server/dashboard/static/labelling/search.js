// Finds classes by what has been typed, best first.

function plain(text) {
  const unaccented = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented
    .toLowerCase()
    .replace(/[\s_/.-]+/g, " ")
    .trim();
}

export function search(classes, typed) {
  if (!typed) return classes;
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
  return classes
    .map(grade)
    .filter((match) => match.grade >= 0)
    .sort((a, b) => a.grade - b.grade || a.name.length - b.name.length)
    .map((match) => match.name);
}

/** The digit of each class, if there are digits enough. A class that is named by a digit gets that one. */
export function digitsFor(classes) {
  const digits = [..."1234567890"];
  if (classes.length > digits.length) return new Map();
  const free = digits.filter((digit) => !classes.includes(digit));
  return new Map(classes.map((name) => [name, digits.includes(name) ? name : free.shift()]));
}
