/**
 * Reads the elements of an XML document, which Chrome keeps hidden beside its viewer: a line for each run of text.
 * @param {Element} root
 * @param {import("./walk.mjs").Options} options
 */
export default function (root, { include, ignore }) {
  /** @type {Set<number>} */
  const gave = new Set();
  /** @type {(node: Node, under: number[]) => string[]} */
  function lines(node, under) {
    if (node instanceof Element) {
      const within = [...under, ...(include?.get(node) ?? [])];
      return ignore?.has(node) ? [] : [...node.childNodes].flatMap((child) => lines(child, within));
    }
    const text = node instanceof Text ? node.data.trim() : "";
    if (!text || (include && under.length === 0)) return [];
    for (const selector of under) gave.add(selector);
    return [text];
  }
  return { text: lines(root, []).join("\n"), gave, worded: true };
}
