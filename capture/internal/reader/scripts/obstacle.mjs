/**
 * Says why the mouse, at a point of the viewport, would not be on an element. It is empty if it would.
 * @param {Element} element
 * @param {number} x
 * @param {number} y
 */
export default function (element, x, y) {
  const top = /** @type {Document | ShadowRoot} */ (element.getRootNode()).elementFromPoint(x, y);
  if (!top) return "outside the viewport";
  const isSlotted = [...element.querySelectorAll("slot")]
    .flatMap((slot) => slot.assignedNodes({ flatten: true }))
    .some((node) => (node instanceof Text ? node.parentElement === top : node.contains(top)));
  const isOwn = isSlotted || element.contains(top) || top.closest("label")?.control === element;
  if (isOwn || top === element.closest("a, button")) return "";
  return `covered by <${top.localName}${top.id && ` id="${top.id.slice(0, 100).toWellFormed()}"`}>`;
}
