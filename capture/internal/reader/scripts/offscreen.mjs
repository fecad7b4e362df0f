import frame from "./frame.mjs";
import select from "./select.mjs";

/**
 * Lists the frames that Chrome may not draw, since they hold another origin and reach outside the viewport.
 * Each has the pieces, none larger than the viewport, of the part of it that shows.
 * @param {{x: number, y: number, width: number, height: number} | null} part of the page that matters, or null for all
 */
export default function (part) {
  /** @type {(holder: Element) => boolean} */
  const foreign = (holder) => {
    const inner = /** @type {HTMLIFrameElement} */ (holder).contentDocument;
    return !inner || [...inner.querySelectorAll("iframe")].some(foreign);
  };
  /** @param {Element} element */
  const parentOf = (element) =>
    element.assignedSlot ?? element.parentElement ?? /** @type {ShadowRoot} */ (element.parentNode)?.host;

  return select("iframe").flatMap((holder) => {
    const held = foreign(holder) && holder.checkVisibility({ opacityProperty: true }) && frame(holder);
    if (!held) return [];
    const box = holder.getBoundingClientRect();
    const limits = [
      box,
      part
        ? new DOMRect(part.x - scrollX, part.y - scrollY, part.width, part.height)
        : new DOMRect(-scrollX, -scrollY, 1e9, 1e9),
    ];
    for (
      let outer = /** @type {Element} */ (holder);
      outer && outer !== document.body;
      outer = parentOf(outer)
    ) {
      const style = getComputedStyle(outer);
      if (style.position === "fixed") return [];
      if (style.overflow !== "visible" && outer !== document.documentElement)
        limits.push(outer.getBoundingClientRect());
    }
    const [left, top] = [Math.max(...limits.map((r) => r.left)), Math.max(...limits.map((r) => r.top))].map(
      Math.round,
    );
    const [right, bottom] = [
      Math.min(...limits.map((r) => r.right)),
      Math.min(...limits.map((r) => r.bottom)),
    ].map(Math.round);
    const { clientWidth, clientHeight } = document.scrollingElement ?? document.documentElement;
    const [across, down] = [Math.min(clientWidth, innerWidth), Math.min(clientHeight, innerHeight)];
    if (Math.min(across, down) < 1 || (left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight))
      return [];
    const pieces = [];
    // What is in the viewport is drawn already, under whatever the page lays over it.
    const drawn = left >= 0 && right <= innerWidth && top >= 0 ? innerHeight : top;
    for (let y = Math.max(top, drawn); y < bottom && pieces.length < 1000; y += down) {
      for (let x = left; x < right && pieces.length < 1000; x += across)
        pieces.push({
          x: x + scrollX,
          y: y + scrollY,
          width: Math.min(across, right - x),
          height: Math.min(down, bottom - y),
        });
    }
    return {
      ...held,
      pieces,
      inView: box.left < innerWidth && box.right > 0 && box.top < innerHeight && box.bottom > 0,
    };
  });
}
