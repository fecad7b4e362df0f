/**
 * Listens for an event from the first call on, and reports whether it has come.
 * @param {string} type
 */
export default function (type) {
  const world = /** @type {{heard?: boolean}} */ (globalThis);
  if (world.heard === undefined) {
    world.heard =
      (type === "load" && document.readyState === "complete") ||
      (type === "DOMContentLoaded" && document.readyState !== "loading");
    addEventListener(type, () => Object.assign(world, { heard: true }), { capture: true });
  }
  return world.heard;
}
