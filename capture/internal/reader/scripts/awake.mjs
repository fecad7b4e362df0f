/** Reports whether all that was last woken has loaded, or failed to. */
export default function () {
  const woken = /** @type {{woken?: Element[]}} */ (globalThis).woken ?? [];
  return woken.every((element) =>
    element.localName === "iframe"
      ? /** @type {HTMLIFrameElement} */ (element).contentDocument?.URL !== "about:blank"
      : /** @type {HTMLImageElement} */ (element).complete,
  );
}
