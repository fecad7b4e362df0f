// A picture of a page on which a person picks an element. Only pixels, boxes and text come from the page.
import { h, patch } from "./dom.mjs";
import { plain } from "./format.mjs";

/** @typedef {{selector: string, parent: number, x: number, y: number, width: number, height: number, text: string, floats?: boolean}} Outline */
/** @typedef {{image: string, width: number, height: number, cut?: boolean, elements: Outline[]}} Picture */

/**
 * @param {Picture} picture
 * @param {Record<string, (selector: string) => void>} uses what can be done with the element, by its button's text
 */
export async function picker({ image, width, height, elements }, uses) {
  const canvas = await draw(image);
  const [hovered, outlined] = [h("rect.hovered"), h("rect.picked")];
  const overlay = h("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" }, hovered, outlined);
  const [words, buttons] = [h("p", { role: "status" }), h("div.actions")];
  let picked = -1;
  /** @type {number[]} the way back down from Wider */
  let trail = [];

  /**
   * Finds the smallest element under the pointer, and of equals the innermost. None behind a banner counts.
   * @param {MouseEvent} event
   */
  function under({ clientX, clientY }) {
    const box = canvas.getBoundingClientRect();
    const [x, y] = [((clientX - box.left) * width) / box.width, ((clientY - box.top) * height) / box.height];
    const hits = elements.filter(
      (one) => x >= one.x && x < one.x + one.width && y >= one.y && y < one.y + one.height,
    );
    const floating = hits.filter((one) => one.floats);
    const [best] = (floating.length > 0 ? floating : hits)
      .reverse()
      .sort((a, b) => a.width * a.height - b.width * b.height);
    return elements.indexOf(best);
  }

  const wider = () => elements[picked]?.parent ?? -1;
  const narrower = () =>
    trail.at(-1) ?? (picked < 0 ? -1 : elements.findIndex((one) => one.parent === picked));

  /**
   * @param {number} index
   * @param {number[]} [below]
   */
  function pick(index, below = []) {
    if (!elements[index]) return;
    [picked, trail] = [index, below];
    place(outlined, elements[index]);
    describe();
  }

  /** @type {Record<string, () => void>} */
  const moves = {
    ArrowLeft: () => pick(wider(), [...trail, picked]),
    ArrowRight: () => pick(narrower(), trail.slice(0, -1)),
    ArrowUp: () => pick(picked - 1),
    ArrowDown: () => pick(picked + 1),
  };

  function describe() {
    const chosen = elements[picked];
    /** @type {(text: string, possible: boolean, act: () => void) => Element} */
    const action = (text, possible, act) =>
      h(
        "button",
        { type: "button", "aria-disabled": `${!possible}`, onclick: () => possible && act() },
        text,
      );
    patch(
      words,
      chosen
        ? [h("code", {}, chosen.selector), " ", plain(chosen.text)]
        : ["Click a part of the page to pick it. On the picture, the arrow keys do that too."],
    );
    patch(buttons, [
      action("Wider", wider() >= 0, moves.ArrowLeft),
      action("Narrower", narrower() >= 0, moves.ArrowRight),
      ...Object.entries(uses).map(([text, use]) => action(text, picked >= 0, () => use(chosen.selector))),
    ]);
  }

  const sheet = h(
    "div",
    {
      onclick: (/** @type {MouseEvent} */ event) => pick(under(event)),
      onpointermove: (/** @type {PointerEvent} */ event) => place(hovered, elements[under(event)]),
      onpointerleave: () => place(hovered),
    },
    canvas,
    overlay,
  );
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (!moves[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key]();
    outlined.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  if (elements.length === 0) {
    return h(
      "div.picker",
      {},
      h("div.picture", { role: "img", "aria-label": "The page", tabindex: 0 }, canvas),
    );
  }
  describe();
  const frame = h(
    "div.picture",
    { role: "application", "aria-label": "The page", tabindex: 0, onkeydown },
    sheet,
  );
  return h("div.picker", {}, frame, words, buttons);
}

/**
 * @param {Element} rectangle
 * @param {Outline} [outline]
 */
function place(rectangle, outline) {
  for (const side of /** @type {const} */ (["x", "y", "width", "height"])) {
    rectangle.setAttribute(side, `${outline?.[side] ?? 0}`);
  }
}

/** @param {string} base64 */
async function draw(base64) {
  const image = await createImageBitmap(
    new Blob([Uint8Array.from(atob(base64), (one) => one.charCodeAt(0))]),
  );
  const canvas = Object.assign(document.createElement("canvas"), {
    width: image.width,
    height: image.height,
  });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  image.close();
  return canvas;
}
