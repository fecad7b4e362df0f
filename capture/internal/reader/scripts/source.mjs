/**
 * Serializes the document.
 * @param {number} most the longest markup to return
 */
export default function (most) {
  const html = [...document.childNodes]
    .map((node) => (node instanceof Element ? node.outerHTML : new XMLSerializer().serializeToString(node)))
    .join("");
  return { html: html.length > most ? "" : html, length: html.length };
}
