import frame from "./frame.mjs";
import select from "./select.mjs";
import words from "./words.mjs";

/**
 * Describes the elements that match each selector, and lists the frames in which there may be more.
 * @param {string[]} selectors
 * @param {number} most the longest answer to return, in characters, or 0 to say only which selectors match
 */
export default function (selectors, most) {
  let length = 0;
  /** @param {Element} element */
  function describe(element) {
    const { width, height, top, left } = element.getBoundingClientRect();
    const attributes = element
      .getAttributeNames()
      .map((name) => ({ name, value: element.getAttribute(name) }));
    const result = {
      passage: words(element, most),
      html: element.innerHTML,
      attributes,
      width,
      height,
      top,
      left,
    };
    length += JSON.stringify(result).length;
    if (length > most) throw new RangeError("too long");
    return result;
  }
  const matches = selectors.map((selector) => {
    try {
      return select(selector);
    } catch {
      return null;
    }
  });
  try {
    return {
      found: matches.map((all) => ({
        invalid: !all,
        count: all?.length,
        elements: most > 0 ? all?.map(describe) : [],
      })),
      frames: select("iframe, frame, embed, object").flatMap((element) => frame(element) ?? []),
      length,
    };
  } catch (error) {
    if (error instanceof RangeError && error.message === "too long") return { length: most + 1 };
    throw error;
  }
}
