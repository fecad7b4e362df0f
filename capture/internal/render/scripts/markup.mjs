/**
 * Serializes the document.
 * @param {boolean} visibleOnly leave out what a reader doesn't see, and make addresses absolute
 * @param {number} most the longest markup to return
 */
export default function (visibleOnly, most) {
  // A copy has no window, so it loads and runs nothing.
  const inert = /** @type {Document} */ (document.cloneNode(false));

  /**
   * Copies what is shown of a node: a shadow tree in place of its host's children, with its slots filled.
   * @type {(node: Node, textShown: boolean) => Node | string}
   */
  const shown = (node, textShown) => {
    if (!(node instanceof Element)) return node instanceof Text && textShown ? node.data : "";
    if (node === document.head) return inert.importNode(node, true); // for an article's title
    const style = getComputedStyle(node);
    if (style.display === "none") return "";
    const copy = inert.importNode(node, false);
    if (node instanceof HTMLAnchorElement && node.href) copy.setAttribute("href", node.href);
    if (node instanceof HTMLImageElement) {
      const address = node.currentSrc || node.src;
      if (address.startsWith("data:")) return node.alt;
      copy.setAttribute("src", address);
    }
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    const visible = style.visibility === "visible";
    for (const child of assigned.length > 0 ? assigned : (node.shadowRoot ?? node).childNodes)
      copy.append(shown(child, visible));
    return copy;
  };

  const html = [...document.childNodes]
    .map((node) => (visibleOnly && node instanceof Element ? shown(node, true) : node))
    .filter((node) => node instanceof Node)
    .map((node) => (node instanceof Element ? node.outerHTML : new XMLSerializer().serializeToString(node)))
    .join("");
  return { html: html.length > most ? "" : html, length: html.length, base: document.baseURI };
}
