const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080].map(
  (minutes) => minutes * 60_000,
);

export function linear([low, high], [start, end]) {
  return (value) => start + (high === low ? 0.5 : (value - low) / (high - low)) * (end - start);
}

function multiples(first, last, step, offset = 0) {
  return Array.from({ length: last - first + 1 }, (_, index) =>
    Number(((first + index) * step + offset).toPrecision(14)),
  );
}

/** Round numbers, about `wanted` of them, from at most `low` to at least `high`. */
export function roundTicks(low, high, wanted, smallestStep = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / wanted, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.floor(low / step + 1e-9);
  return multiples(first, Math.max(first + 1, Math.ceil(high / step - 1e-9)), step);
}

/** Round local times between `low` and `high`, in milliseconds. */
export function timeTicks(low, high, wanted) {
  if (low === high) return [low];
  const step = TIME_STEPS.find((length) => length >= (high - low) / wanted) ?? TIME_STEPS.at(-1);
  const zone = new Date(low).getTimezoneOffset() * 60_000;
  return multiples(Math.ceil((low - zone) / step), Math.floor((high - zone) / step), step, zone);
}
