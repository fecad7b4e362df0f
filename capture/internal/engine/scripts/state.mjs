/**
 * Reports whether the elements that match a selector are in a state.
 * @param {string} selector
 * @param {"attached" | "detached" | "visible" | "hidden"} state
 */
export default function (selector, state) {
  const elements = [...document.querySelectorAll(selector)];
  if (state === "attached" || state === "detached") return elements.length > 0 === (state === "attached");
  const visible = elements.some((element) => {
    const box = element.getBoundingClientRect();
    return box.width > 0 && box.height > 0 && element.checkVisibility({ visibilityProperty: true });
  });
  return visible === (state === "visible");
}
