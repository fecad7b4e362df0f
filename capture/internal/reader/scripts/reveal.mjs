import frame from "./frame.mjs";
import select from "./select.mjs";

/**
 * Has the document draw and load what it puts off until a reader scrolls near it, and keeps the means to undo that.
 * It reports whether there was any.
 * @param {number[] | null} only the indexes of the frames to load, or null for all that a picture needs
 */
export default function (only) {
  const world = /** @type {{holders?: WeakRef<Element>[], undo?: (() => void)[], woken?: Element[]}} */ (
    globalThis
  );
  world.undo ??= [];
  const { undo } = world;
  /** @type {(element: Element, name: string, change: () => void) => void} */
  function alter(element, name, change) {
    const before = element.getAttribute(name);
    change();
    undo.push(() => {
      // Chrome writes a style attribute lazily: it has to be read before it can be removed.
      if (before === null && element.getAttribute(name) !== null) element.removeAttribute(name);
      // A page's policy may forbid setting that attribute, but not this.
      else if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = before ?? "";
      else element.setAttribute(name, before ?? "");
    });
  }

  const all = only ? [] : select("*").filter((element) => element instanceof HTMLElement);
  let skipped = 0;
  for (const element of all) {
    const { contentVisibility, contain } = getComputedStyle(element);
    if (contentVisibility !== "auto") continue;
    skipped++;
    const size = /\binline-size\b/.test(contain)
      ? "inline-size"
      : /\b(size|strict)\b/.test(contain)
        ? "size"
        : "";
    alter(element, "style", () => {
      element.style.setProperty("content-visibility", "visible", "important");
      element.style.setProperty("contain", `${size} layout style paint`, "important");
    });
  }
  const frames = all
    .filter((element) => element.matches("iframe, frame"))
    .flatMap((element) => frame(element) ?? []);
  const images = all.filter(
    (element) =>
      element instanceof HTMLImageElement &&
      element.loading === "lazy" &&
      !element.complete &&
      element.checkVisibility(),
  );
  const indexes = only ?? frames.filter((held) => held.asleep).map((held) => held.index);
  world.woken = [...images, ...indexes.flatMap((index) => world.holders?.[index].deref() ?? [])];
  for (const element of world.woken)
    alter(element, "loading", () => element.setAttribute("loading", "eager"));
  document.documentElement?.getBoundingClientRect(); // layout asks for the fonts and backgrounds
  return skipped + world.woken.length > 0;
}
