import select from "./select.mjs";

/**
 * Returns the accessible names that selectors ask for.
 * @param {string[]} selectors
 */
export default function (selectors) {
  /** @type {Set<string>} */
  const queries = new Set();
  for (const selector of selectors) {
    try {
      select(selector, (query) => {
        queries.add(query);
        return [];
      });
    } catch {} // whoever uses it says so
  }
  return [...queries];
}
