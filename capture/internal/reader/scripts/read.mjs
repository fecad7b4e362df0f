import describe from "./document.mjs";
import select from "./select.mjs";
import walk from "./walk.mjs";
import walkXML from "./xml.mjs";

/**
 * Reads the document, or those of its elements that some selectors choose.
 * @param {{most: number, markup: boolean, untyped: boolean, vacant: string, include: string[], ignore: string[]}} wish
 */
export default function ({ include, ignore, ...options }) {
  const about = describe();
  const root = document.documentElement;
  if (!root || (about.file && include.length + ignore.length === 0)) return about;
  /** @type {Map<Element, number[]>} */
  const included = new Map();
  include.forEach((selector, i) => {
    for (const element of select(selector)) included.set(element, [...(included.get(element) ?? []), i]);
  });
  const ignored = ignore.map((selector) => select(selector));
  try {
    const source = document.getElementById("webkit-xml-viewer-source-xml");
    const found = (source ? walkXML : walk)(source ?? root, {
      ...options,
      include: include.length > 0 ? included : undefined,
      ignore: new Set(ignored.flat()),
    });
    return {
      ...about,
      ...found,
      gave: [...found.gave],
      matched: included.size > 0,
      ignored: ignored.flatMap((matches, i) => (matches.length > 0 ? [i] : [])),
      // An article's title and author are there.
      head: options.markup && window === window.top ? (document.head?.outerHTML ?? "") : "",
      base: document.baseURI.slice(0, 2000),
    };
  } catch (error) {
    if (error instanceof RangeError && error.message === "too long") return { ...about, over: true };
    throw error;
  }
}
