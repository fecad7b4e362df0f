/**
 * With no image, scrolls a frame into view and returns its place on the page, unless something else shows there.
 * With one, lays that over the frame until the reader is closed, and scrolls back.
 * @param {number} index
 * @param {string} image a PNG in base64
 */
export default async function (index, image) {
  const world = /** @type {{holders?: WeakRef<Element>[], undo?: (() => void)[], back?: ScrollToOptions}} */ (
    globalThis
  );
  const holder = world.holders?.[index].deref();
  if (!holder) return null;
  const { left, top, width, height } = holder.getBoundingClientRect();
  const box = {
    x: Math.round(left + scrollX),
    y: Math.round(top + scrollY),
    width: Math.round(width),
    height: Math.round(height),
  };
  if (!image) {
    world.back = { left: scrollX, top: scrollY, behavior: "instant" };
    scrollTo({
      left: box.x + (width - innerWidth) / 2,
      top: box.y + (height - innerHeight) / 2,
      behavior: "instant",
    });
    const root = /** @type {Document | ShadowRoot} */ (holder.getRootNode());
    const middle = root.elementsFromPoint(box.x + width / 2 - scrollX, box.y + height / 2 - scrollY);
    if (middle.includes(holder) || getComputedStyle(holder).pointerEvents === "none") return box;
  }
  scrollTo(world.back);
  if (!image) return null;
  // A page's policy can forbid an image, but not a canvas.
  const bitmap = await createImageBitmap(new Blob([Uint8Array.from(atob(image), (c) => c.charCodeAt(0))]));
  const canvas = Object.assign(document.createElement("canvas"), {
    width: bitmap.width,
    height: bitmap.height,
  });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  const place = [`left:${box.x}px`, `top:${box.y}px`, `width:${box.width}px`, `height:${box.height}px`];
  canvas.style.cssText = ["all:initial", "position:absolute", "z-index:2147483647", ...place, ""].join(
    "!important;",
  );
  document.documentElement.append(canvas);
  world.undo ??= [];
  world.undo.push(() => canvas.remove());
  return null;
}
