import walk from "./walk.mjs";

/**
 * Reads one element. Of one that is not drawn, such as a title or a script, that is all the text in it.
 * @param {Element} element
 * @param {number} most characters
 * @param {Set<Element>} [ignore]
 */
export default function (element, most, ignore) {
  const drawn = element.checkVisibility() || getComputedStyle(element).display === "contents";
  if (!drawn || document.getElementById("webkit-xml-viewer-source-xml")?.contains(element)) {
    return { text: element.textContent.replaceAll("\0", ""), frames: [] };
  }
  const { text, frames } = walk(element, { most, ignore });
  return { text, frames };
}
