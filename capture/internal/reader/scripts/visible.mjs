/**
 * Reports whether an element takes up room and is drawn.
 * @param {Element} element
 */
export default function (element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
}
