/**
 * Changes an element's attribute, and keeps the means to undo that for when the reader is closed.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {() => void} change
 */
export default function (element, name, change) {
  const world = /** @type {{undo?: (() => void)[]}} */ (globalThis);
  const before = element.getAttribute(name);
  change();
  world.undo ??= [];
  world.undo.push(() => {
    // Chrome writes a style attribute lazily: it has to be read before it can be removed.
    if (before === null && element.getAttribute(name) !== null) element.removeAttribute(name);
    // A page's policy may forbid setting that attribute, but not this.
    else if (name === "style") element.style.cssText = before ?? "";
    else element.setAttribute(name, before ?? "");
  });
}
