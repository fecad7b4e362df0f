import visible from "./visible.mjs";

/**
 * Checks that a node is an element of the document with a mark, and leaves it where select.mjs looks.
 * @param {Node} node
 * @param {string} mark
 * @param {string} selector what is to match it, or nothing
 */
export default function (node, mark, selector) {
  const world = /** @type {{mark?: string, bound?: {selector: string, element: Element}}} */ (globalThis);
  if (world.mark !== mark || !node.isConnected || node.ownerDocument !== document) return {};
  const element = /** @type {Element} */ (node);
  if (selector) world.bound = { selector, element };
  return { present: true, visible: visible(element) };
}
