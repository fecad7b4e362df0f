import select from "./select.mjs";
import visible from "./visible.mjs";

/**
 * Reports whether the elements that match a selector are in a state.
 * @param {string} selector
 * @param {string} state attached, detached, visible or hidden
 */
export default function (selector, state) {
  const matches = select(selector);
  const found = state === "visible" || state === "hidden" ? matches.some(visible) : matches.length > 0;
  return found === (state === "visible" || state === "attached");
}
