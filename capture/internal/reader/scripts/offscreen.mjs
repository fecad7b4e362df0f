import frame from "./frame.mjs";
import select from "./select.mjs";

/**
 * Lists the frames that Chrome does not draw while they are out of the viewport: those that hold another origin.
 * @param {{x: number, y: number, width: number, height: number} | null} part of the page that matters, or null for all
 */
export default function (part) {
  /** @type {(holder: Element) => boolean} */
  const foreign = (holder) => {
    const inner = /** @type {HTMLIFrameElement} */ (holder).contentDocument;
    return !inner || [...inner.querySelectorAll("iframe")].some(foreign);
  };
  return select("iframe").flatMap((holder) => {
    const { left, top, right, bottom } = holder.getBoundingClientRect();
    /** @type {(x: number, y: number, width: number, height: number) => boolean} */
    const meets = (x, y, width, height) => left < x + width && right > x && top < y + height && bottom > y;
    const wanted = !part || meets(part.x - scrollX, part.y - scrollY, part.width, part.height);
    const reachable = right + scrollX > 0 && bottom + scrollY > 0;
    return (
      (wanted && reachable && !meets(0, 0, innerWidth, innerHeight) && foreign(holder) && frame(holder)) || []
    );
  });
}
