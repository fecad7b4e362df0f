import alter from "./alter.mjs";
import visible from "./visible.mjs";

/**
 * Has the document draw and load what it puts off until a reader scrolls near it, and reports whether there was any.
 * @param {number[] | null} only the indexes of the frames to load, or null for all that a picture needs
 */
export default function (only) {
  const world = /** @type {{holders?: WeakRef<HTMLElement>[], woken?: HTMLElement[]}} */ (globalThis);
  /** @typedef {HTMLIFrameElement & HTMLImageElement} Any an element of this window or a frame's, which instanceof would miss */
  /** @type {(root: Document | ShadowRoot) => Any[]} */
  const within = (root) =>
    /** @type {Any[]} */ ([...root.querySelectorAll("*")]).flatMap((element) => {
      const inner = element.localName === "iframe" ? element.contentDocument : element.shadowRoot;
      return inner ? [element, ...within(inner)] : element;
    });
  /** @param {Any} element */
  const asleep = (element) =>
    element.localName === "img"
      ? !element.complete && element.checkVisibility()
      : element.contentDocument?.URL === "about:blank" && /^http/.test(element.src) && visible(element);

  const all = only ? [] : within(document);
  const skipped = all.filter((element) => getComputedStyle(element).contentVisibility === "auto");
  for (const element of skipped) {
    const size =
      /inline-size|size/.exec(getComputedStyle(element).contain.replace("strict", "size"))?.[0] ?? "";
    alter(element, "style", () => {
      element.style.setProperty("content-visibility", "visible", "important");
      element.style.setProperty("contain", `${size} layout style paint`, "important");
    });
  }
  world.woken = only
    ? only.flatMap((index) => world.holders?.[index].deref() ?? [])
    : all.filter((element) => element.loading === "lazy" && asleep(element));
  for (const element of world.woken)
    alter(element, "loading", () => element.setAttribute("loading", "eager"));
  document.documentElement?.getBoundingClientRect(); // layout asks for the fonts and backgrounds
  return skipped.length + world.woken.length > 0;
}
