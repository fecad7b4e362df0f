import alter from "./alter.mjs";

/**
 * With no image, lifts a frame above all else so that a piece of it is at the viewport's corner, and returns where that is.
 * With one, puts the frame back, and lays the image over that piece until the reader is closed.
 * @param {number} index
 * @param {{x: number, y: number, width: number, height: number}} piece on the page
 * @param {string} image a PNG in base64
 */
export default async function (index, piece, image) {
  const world = /** @type {{holders?: WeakRef<HTMLElement>[], undo?: (() => void)[], lifted?: number}} */ (
    globalThis
  );
  world.undo ??= [];
  const holder = world.holders?.[index].deref();
  if (!holder?.isConnected) return null;
  /** @type {(element: HTMLElement, rules: string[]) => void} */
  const force = (element, rules) => {
    element.style.cssText += [";", ...rules.map((rule) => `${rule}!important;`)].join("");
  };

  if (!image) {
    const box = holder.getBoundingClientRect();
    const { width, height, border, padding, color } = getComputedStyle(holder);
    let behind = "white";
    for (
      let outer = /** @type {Element | null} */ (holder);
      outer && behind === "white";
      outer = outer.parentElement
    ) {
      const { backgroundColor } = getComputedStyle(outer);
      if (backgroundColor.startsWith("rgb(")) behind = backgroundColor;
    }
    const rules = [
      "position:fixed",
      "inset:auto",
      `left:${box.left + scrollX - piece.x}px`,
      `top:${box.top + scrollY - piece.y}px`,
      ...Object.entries({ width, height, border: border || "none", padding, color, background: behind }).map(
        ([name, value]) => `${name}:${value}`,
      ),
      `transform:scale(${box.width / holder.offsetWidth},${box.height / holder.offsetHeight})`,
      ...["transform-origin:0 0", "margin:0", "max-width:none", "max-height:none", "transition:none"],
    ];
    const back = /** @type {const} */ ({ left: scrollX, top: scrollY, behavior: "instant" });
    world.lifted = world.undo.push(() => scrollTo(back)) - 1; // without the frame the page may be shorter
    alter(holder, "style", () => force(holder, rules));
    alter(holder, "popover", () => holder.setAttribute("popover", "manual"));
    holder.showPopover();
    return { ...piece, x: scrollX, y: scrollY };
  }

  for (const undo of world.undo.splice(world.lifted ?? 0).reverse()) undo();
  // A page's policy can forbid an image, but not a canvas.
  const bitmap = await createImageBitmap(new Blob([Uint8Array.from(atob(image), (c) => c.charCodeAt(0))]));
  const canvas = Object.assign(document.createElement("canvas"), {
    width: bitmap.width,
    height: bitmap.height,
  });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  const place = [
    `left:${piece.x}px`,
    `top:${piece.y}px`,
    `width:${piece.width}px`,
    `height:${piece.height}px`,
  ];
  force(canvas, ["all:initial", "position:absolute", "z-index:2147483647", ...place]);
  document.documentElement.append(canvas);
  world.undo.push(() => canvas.remove());
  return null;
}
