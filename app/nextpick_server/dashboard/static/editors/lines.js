// Where the words of a marked text are on the screen. An element for each word would make long texts slow.

/** `pieces` are from `markedText`, and none of them ends inside one of `words`. */
export function layoutOf(characters, pieces, words) {
  const texts = pieces.filter((piece) => piece.dataset.start !== undefined);

  function rectOf({ start, end }) {
    const piece = texts.findLast(({ dataset }) => dataset.start <= start);
    const inPiece = (offset) => characters.slice(Number(piece.dataset.start), offset).join("").length;
    const range = new Range();
    range.setStart(piece.firstChild, inPiece(start));
    range.setEnd(piece.firstChild, inPiece(end));
    return range.getBoundingClientRect();
  }

  /** The index of the first word that reaches below `y`. */
  function firstBelow(y) {
    let [low, high] = [0, words.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (rectOf(words[middle]).bottom > y) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The word that is nearest to `x` in the line of the word at `index`. */
  function inLine(index, x) {
    const { top, bottom } = rectOf(words[index]);
    const middle = (top + bottom) / 2;
    let best;
    for (let at = firstBelow(middle); at < words.length; at++) {
      const rect = rectOf(words[at]);
      if (rect.top > middle) break;
      const distance = Math.max(rect.left - x, x - rect.right);
      if (!best || distance < best.distance) best = { distance, word: words[at] };
    }
    return best?.word ?? words[index];
  }

  return {
    rectOf,
    wordNear({ clientX, clientY }) {
      const below = Math.min(firstBelow(clientY), words.length - 1);
      const above = Math.max(0, below - 1);
      const closer = clientY - rectOf(words[above]).bottom < rectOf(words[below]).top - clientY;
      return inLine(closer ? above : below, clientX);
    },
    /** One line down, or with a negative `step` up. */
    wordBeside(word, step) {
      const { left, top, bottom, height } = rectOf(word);
      const index = step > 0 ? firstBelow(bottom + height / 2) : firstBelow(top) - 1;
      return words[index] ? inLine(index, left + 1) : word;
    },
  };
}
