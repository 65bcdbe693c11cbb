// Splits a text into the units that a span snaps to. Offsets count code points, as the API does.

const ALPHANUMERIC = /^[\p{L}\p{N}]/u;

/** Words and single signs, or with `snap` off characters. White space is never a unit. */
export function unitsOf(text, { snap }) {
  const segmenter = new Intl.Segmenter(undefined, { granularity: snap ? "word" : "grapheme" });
  const units = [];
  let start = 0;
  for (const { segment } of segmenter.segment(text)) {
    // Unicode keeps `Obama's` and `Paris.Then` whole, but a name can end at the sign.
    const parts = snap && ALPHANUMERIC.test(segment) ? segment.match(/\P{P}+|\p{P}/gu) : [segment];
    for (const part of parts) {
      const end = start + [...part].length;
      if (part.trim()) units.push({ start, end });
      start = end;
    }
  }
  return units;
}

/** A span from elsewhere may begin or end inside a word. */
export function cutAt(units, spans) {
  const edges = new Set(spans.flatMap(({ start, end }) => [start, end]));
  return units.flatMap(({ start, end }) => {
    const parts = [{ start, end }];
    for (let at = start + 1; at < end; at++) {
      if (!edges.has(at)) continue;
      parts.at(-1).end = at;
      parts.push({ start: at, end });
    }
    return parts;
  });
}
