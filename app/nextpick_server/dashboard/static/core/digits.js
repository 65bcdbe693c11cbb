// Which digit chooses which class. Fingers learn them, so a digit never passes from one class to another.

const DIGITS = [..."1234567890"];

/**
 * `before` maps digits to classes, and `renamed` old names to new. A class that is named by a digit gets that
 * one if it is free. A pool that starts with more classes than there are digits gets none.
 */
export function assignDigits(before, classes, renamed) {
  if (!before.size && classes.length > DIGITS.length) return before;
  const digits = new Map([...before].map(([digit, name]) => [digit, renamed.get(name) ?? name]));
  const waiting = classes.filter((name) => ![...digits.values()].includes(name));
  const own = waiting.filter((name) => DIGITS.includes(name) && !digits.has(name));
  for (const name of own) digits.set(name, name);
  const free = DIGITS.filter((digit) => !digits.has(digit));
  for (const name of waiting) if (free.length && !own.includes(name)) digits.set(free.shift(), name);
  return digits;
}
