/**
 * Reads some elements by innerText, with others hidden meanwhile. Stored baselines were made so, and it must not change.
 * @param {string[]} include
 * @param {string[]} ignore
 * @param {number} most the longest text to return
 */
export default function (include, ignore, most) {
  /** @param {string[]} selectors */
  const all = (selectors) =>
    new Set(selectors.flatMap((selector) => [...document.querySelectorAll(selector)]));
  const included = include.length > 0 ? all(include) : new Set([document.body ?? document.documentElement]);
  const hidden = [...all(ignore)]
    .filter((element) => element instanceof HTMLElement || element instanceof SVGElement)
    .map((element) => ({ element, before: element.style.cssText, styled: element.hasAttribute("style") }));
  for (const { element } of hidden) element.style.setProperty("display", "none", "important");

  /** @type {(element: Element) => boolean} */
  const nested = ({ parentElement: parent }) => parent !== null && (included.has(parent) || nested(parent));
  /** @type {(element: Element) => boolean} */
  const shown = (element) => element.checkVisibility() || getComputedStyle(element).display === "contents";
  const text = [...included]
    .filter((element) => element && !nested(element) && shown(element))
    .sort((a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1))
    // biome-ignore lint/performance/useDomNodeTextContent: only what is rendered is wanted
    .map((element) => (element instanceof HTMLElement ? element.innerText : element.textContent))
    .join("\n");

  for (const { element, before, styled } of hidden) {
    element.style.cssText = before;
    // Chrome writes the attribute lazily: it has to be read before it can be removed.
    if (!styled && element.getAttribute("style") !== null) element.removeAttribute("style");
  }
  return text.length > most ? "" : text;
}
