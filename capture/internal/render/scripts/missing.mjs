/**
 * Returns the indexes of the valid selectors that match nothing.
 * @param {string[]} selectors
 */
export default function (selectors) {
  return selectors.flatMap((selector, i) => {
    try {
      return document.querySelector(selector) ? [] : [i];
    } catch {
      return [];
    }
  });
}
