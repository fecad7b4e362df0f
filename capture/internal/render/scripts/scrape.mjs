/**
 * Describes the elements that match each selector.
 * @param {string[]} selectors
 * @param {number} most the longest answer to return, in characters
 */
export default function (selectors, most) {
  const data = [];
  let length = 0;
  for (const selector of selectors) {
    let elements;
    try {
      elements = document.querySelectorAll(selector);
    } catch {
      data.push({ selector, results: [], error: "the selector is not valid CSS" });
      continue;
    }
    const results = [];
    for (const element of elements) {
      const { width, height, top, left } = element.getBoundingClientRect();
      // biome-ignore lint/performance/useDomNodeTextContent: only what is rendered is wanted
      const text = element instanceof HTMLElement ? element.innerText : element.textContent;
      const attributes = [...element.attributes].map(({ name, value }) => ({ name, value }));
      const result = { text, html: element.innerHTML, attributes, width, height, top, left };
      length += JSON.stringify(result).length;
      if (length > most) return { length };
      results.push(result);
    }
    data.push({
      selector,
      results,
      error: results.length > 0 ? undefined : "no element matches the selector",
    });
  }
  return { data, length };
}
