/**
 * Describes an element that holds another document, or returns null if a reader would not see it.
 * Its index names it from then on.
 * @param {Element} element
 */
export default function (element) {
  const box = element.getBoundingClientRect();
  if (
    element.clientWidth <= 1 ||
    element.clientHeight <= 1 ||
    !element.checkVisibility({ visibilityProperty: true })
  )
    return null;
  const world = /** @type {{holders?: WeakRef<Element>[]}} */ (globalThis);
  world.holders ??= [];
  let index = world.holders.findIndex((holder) => holder.deref() === element);
  if (index < 0) index = world.holders.push(new WeakRef(element)) - 1;
  const holder = /** @type {HTMLIFrameElement & HTMLObjectElement} */ (element);
  const url = holder.hasAttribute("srcdoc") ? "" : (holder.src ?? holder.data ?? "");
  const style = getComputedStyle(element);
  return {
    index,
    url: url.slice(0, 2000),
    asleep: holder.loading === "lazy" && /^http/.test(url) && holder.contentDocument?.URL === "about:blank",
    pdf: /pdf/i.test(holder.type ?? "") || /^[^?#]*\.pdf([?#]|$)/i.test(url),
    left: box.left + element.clientLeft + Number.parseFloat(style.paddingLeft),
    top: box.top + element.clientTop + Number.parseFloat(style.paddingTop),
  };
}
