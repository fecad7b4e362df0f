/**
 * Serializes the document.
 * @param {boolean} visibleOnly leave out what a reader doesn't see, and make addresses absolute
 * @param {number} most the longest markup to return
 */
export default function (visibleOnly, most) {
  let source = document;
  if (visibleOnly) {
    // A copy has no window, so it loads and runs nothing.
    source = /** @type {Document} */ (document.cloneNode(true));
    const copies = source.querySelectorAll("body *");
    document.querySelectorAll("body *").forEach((element, i) => {
      const copy = copies[i];
      if (!copy) return;
      if (getComputedStyle(element).display === "none") {
        copy.remove();
      } else if (element instanceof HTMLAnchorElement && element.href) {
        copy.setAttribute("href", element.href);
      } else if (element instanceof HTMLImageElement) {
        const address = element.currentSrc || element.src;
        if (address.startsWith("data:")) copy.replaceWith(element.alt);
        else copy.setAttribute("src", address);
      }
    });
  }
  const html = [...source.childNodes]
    .map((node) => (node instanceof Element ? node.outerHTML : new XMLSerializer().serializeToString(node)))
    .join("");
  return { html: html.length > most ? "" : html, length: html.length, base: document.baseURI };
}
