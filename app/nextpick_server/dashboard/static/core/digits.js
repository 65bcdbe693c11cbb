// Which digit chooses which class. Fingers learn them, so a digit never passes from one class to another.

export const DIGITS = [..."1234567890"];

const ownDigit = (name) => /^\d(?!\d)/.exec(name)?.[0];

/**
 * `before` maps digits to classes, and `renamed` old names to new. A class such as “5 stars” gets its own digit if
 * that is free. A pool that starts with more classes than there are digits gets none.
 */
export function assignDigits(before, classes, renamed) {
  if (!before.size && classes.length > DIGITS.length) return before;
  const digits = new Map([...before].map(([digit, name]) => [digit, renamed.get(name) ?? name]));
  const waiting = () => classes.filter((name) => ![...digits.values()].includes(name));
  for (const name of waiting().sort((a, b) => a.length - b.length)) {
    if (ownDigit(name) && !digits.has(ownDigit(name))) digits.set(ownDigit(name), name);
  }
  const free = DIGITS.filter((digit) => !digits.has(digit));
  for (const name of waiting().slice(0, free.length)) digits.set(free.shift(), name);
  return digits;
}

/** Whether someone who types a class's name, or a part of it, might begin with a digit and then go on. */
export const namesTakeDigits = (classes, digits, open) =>
  open || classes.some((name) => /\d/.test(name) && digits.get(name) !== name);
