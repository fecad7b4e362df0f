import apart from "./apart.mjs";

/**
 * Makes a writer that is told of text and of the edges of boxes in reading order, and puts the right
 * space between them. It throws a RangeError once it holds too much.
 * @param {boolean} markup write HTML, not text
 * @param {number} most characters
 */
export default function (markup, most) {
  /** @type {string[]} */
  const out = [];
  let length = 0;
  /** @type {string[]} tags that are not written until they have something in them */
  let waiting = [];
  /** @type {import("./apart.mjs").Piece | null} null at the start of a line or a cell */
  let previous = null;
  let [fresh, breaks, spaced, parted] = [true, 0, false, false];
  let crossed = { box: false, script: false };

  /** @param {string} text */
  const escaped = (text) =>
    text.replace(/[&<>"]/g, (c) => `&${{ "&": "amp", "<": "lt", ">": "gt" }[c] ?? "quot"};`);
  /** @param {string} text */
  function push(text) {
    length += text.length;
    if (length > most) throw new RangeError("too long");
    out.push(text);
  }
  function flush() {
    for (const tag of waiting) push(tag);
    waiting = [];
  }
  /** @param {import("./apart.mjs").Piece} next */
  function between(next) {
    if (fresh) return "";
    if (breaks === 0) return previous && (spaced || apart(previous, next, crossed)) ? " " : "";
    if (!markup || writer.verbatim) return "\n".repeat(previous ? breaks : breaks - 1);
    if (parted || !previous) return "";
    const [a, b] = [previous.boxes?.().at(-1), next.boxes?.()[0]];
    return a && b && b.top < a.bottom - 1 && a.top < b.bottom - 1 ? " " : "<br>";
  }

  const writer = {
    /** Inside a pre, where a line ends as it does in text. */
    verbatim: false,
    escaped,
    /** Whether the next letter would begin a word. */
    atWord: () => !previous || spaced || breaks > 0 || /[^\p{L}\p{N}'’]$/u.test(previous.text.slice(-2)),
    space() {
      spaced = true;
    },
    /** @param {number} count line ends that must be here */
    edge(count) {
      breaks = Math.max(breaks, count);
    },
    /** @param {"box" | "script"} kind */
    cross(kind) {
      crossed[kind] = true;
    },
    /**
     * @param {import("./apart.mjs").Piece} piece
     * @param {string} [written] in the place of its text
     */
    put(piece, written) {
      const separator = between(piece);
      if (separator !== " " || !(/\s/.test(previous?.text.at(-1) ?? "") || /\s/.test(piece.text[0])))
        push(separator);
      flush();
      push(written ?? (markup ? escaped(piece.text) : piece.text));
      [previous, fresh, breaks, spaced, parted] = [piece, false, 0, false, false];
      crossed = { box: false, script: false };
    },
    /** Ends a line, even an empty one. */
    newline() {
      if (breaks > 0) push(between({ text: "" }));
      flush();
      push(markup && !writer.verbatim ? "<br>" : "\n");
      [previous, fresh, breaks, spaced] = [null, false, 0, false];
    },
    /**
     * Begins a table's cell, which keeps its place even if it is empty.
     * @param {boolean} first in its row
     */
    cell(first) {
      if (!markup || writer.verbatim) push(first ? between({ text: "" }) : "\t");
      [previous, fresh, breaks, spaced] = [{ text: "\t" }, true, 0, false];
    },
    /** Whether the cell has nothing in it. */
    vacant: () => fresh,
    endCell() {
      [fresh, breaks] = [false, 0];
    },
    /**
     * @param {string} tag
     * @param {boolean} block it parts what is round it by itself
     */
    open(tag, block) {
      waiting.push(tag);
      parted ||= block;
    },
    /**
     * @param {string} tag
     * @param {boolean} block
     * @param {boolean} always write it even if it is empty
     */
    close(tag, block, always) {
      if (always) flush();
      if (waiting.pop() === undefined) push(tag);
      parted ||= block;
    },
    result: () => out.join(""),
  };
  return writer;
}
