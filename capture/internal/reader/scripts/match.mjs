import select from "./select.mjs";
import visible from "./visible.mjs";

/**
 * Returns the first visible match of a selector, or else the first.
 * @param {string} selector
 */
export default function (selector) {
  const matches = select(selector);
  return matches.find(visible) ?? matches[0];
}
