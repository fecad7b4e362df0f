/**
 * A piece of text, and the boxes that it is drawn in. Measuring is slow, and is left until it matters.
 * @typedef {{text: string, boxes?: () => (DOMRect | undefined)[]}} Piece
 */

/**
 * Reports whether layout keeps two pieces of text apart, though no space is written between them.
 * @param {Piece} a
 * @param {Piece} b
 * @param {{box: boolean, script: boolean}} crossed the edges between them: of an inline box, and of a super- or subscript
 */
export default function (a, b, crossed) {
  const join = (a.text.slice(-2).match(/.$/su)?.[0] ?? "") + (b.text.slice(0, 2).match(/^./su)?.[0] ?? "");
  const digits = /^\p{N}\p{N}$/u.test(join);
  // 1st and H2O are one word, and 19 with a raised 99 is not 1999.
  if (crossed.script && (digits || /^\p{L}\p{L}$/u.test(join))) return true;
  const [left, right] = [a.boxes?.().at(-1), b.boxes?.()[0]];
  if (!left || !right) return digits;
  const height = Math.min(left.height, right.height);
  const shift = Math.max(Math.abs(left.top - right.top), Math.abs(left.bottom - right.bottom));
  if (Math.min(left.bottom, right.bottom) - Math.max(left.top, right.top) < height / 4) {
    // A word that merely wraps goes on at the start of the next line.
    return crossed.box || (digits && right.left >= left.right - 1);
  }
  if (digits && shift > height / 7) return true;
  const gap = Math.max(right.left - left.right, left.left - right.right);
  const punctuation = /^[\p{Ps}\p{Pi}"'/]|[\p{Pe}\p{Pf}"'/.,;:!?]$/u.test(join);
  return gap > (punctuation ? height : height / 8);
}
