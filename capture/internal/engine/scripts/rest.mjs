/**
 * Waits for a frame, and then for the page to have no task left to run.
 * @returns {Promise<boolean>} whether it has changed nothing since, has asked for nothing more, and has nothing that moves or loads by itself
 */
export default async function () {
  // A listener makes scrolling count as script that has run.
  addEventListener("scroll", Object, { capture: true, passive: true });
  // A change may set off one of the page's observers in the next frame.
  let changed = false;
  const changes = new MutationObserver(() => {
    changed = true;
  });
  changes.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  let frame = 0;
  let idle = 0;
  const moves = () => document.getAnimations().some((animation) => animation.playState === "running");
  await new Promise((resolve) => {
    frame = requestAnimationFrame(resolve);
  });
  // An animation that ends after this is not told so until the next frame.
  const moved = moves();
  await new Promise((resolve) => {
    idle = requestIdleCallback(resolve);
  });
  changes.disconnect();
  // The page's callbacks are numbered with ours, so a gap is one that it has asked for since.
  const [nextFrame, nextIdle] = [requestAnimationFrame(Object), requestIdleCallback(Object)];
  cancelAnimationFrame(nextFrame);
  cancelIdleCallback(nextIdle);
  document.documentElement?.getBoundingClientRect();
  return (
    !changed &&
    nextFrame === frame + 1 &&
    nextIdle === idle + 1 &&
    document.readyState === "complete" &&
    document.fonts.status === "loaded" &&
    !(location.hash && getComputedStyle(document.documentElement).scrollBehavior === "smooth") &&
    !moved &&
    !moves() &&
    !document.querySelector(
      "animate, animateMotion, animateTransform, set, marquee, audio, video, embed, object",
    ) &&
    ![...document.querySelectorAll("*")].some((element) => element.shadowRoot)
  );
}
