/**
 * Scrolls to a screen of the page, and reports whether the page reaches that far.
 * @param {number} screen counted from 0
 */
export default function (screen) {
  scrollTo({ top: screen * innerHeight, behavior: "instant" });
  return screen * innerHeight < (document.scrollingElement?.scrollHeight ?? 0);
}
