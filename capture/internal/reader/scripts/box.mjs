import select from "./select.mjs";

/**
 * Finds the first visible match of a selector, and returns its place on the page in whole pixels.
 * @param {string} selector
 */
export default function (selector) {
  for (const element of select(selector)) {
    const { width, height } = element.getBoundingClientRect();
    if (width === 0 || height === 0) continue;
    element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    const { left, top } = element.getBoundingClientRect();
    return {
      x: Math.round(left + scrollX),
      y: Math.round(top + scrollY),
      width: Math.max(Math.round(width), 1),
      height: Math.max(Math.round(height), 1),
    };
  }
  return null;
}
