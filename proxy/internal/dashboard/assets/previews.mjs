// Stored screenshots and diffs, shown in place. Each becomes pixels or text, which can do nothing.
import { h, kept, patch } from "./dom.mjs";
import { number } from "./format.mjs";
import { Remote } from "./remote.mjs";
import { store } from "./store.mjs";
import { button, rowButton } from "./widgets.mjs";
import { getFile, save } from "./work.mjs";

/** @typedef {{what: string, key: string, load: () => Promise<Element>}} Preview */

// A canvas much larger than this is blank in some browsers, and a pixel takes four bytes. A larger picture is drawn smaller.
const slicePixels = 8000;
const maxWidth = 2048;
const maxPixels = 32_000_000;
const pngAddress = "data:image/png;base64,";

/** @type {Promise<unknown>} Pictures are decoded one at a time, since one may take 400 MB until it is drawn. */
let drawing = Promise.resolve();

/** The previews of a page: each is open or not as it was first told, until someone changes that. */
export class Previews {
  /** @type {Map<string, Remote<Element> | undefined>} */
  #known = new Map();

  /**
   * @param {Preview} preview
   * @param {string} subject
   * @param {boolean} openAtFirst
   */
  button({ what, key, load }, subject, openAtFirst) {
    if (!this.#known.has(key)) this.#known.set(key, openAtFirst ? new Remote(load) : undefined);
    const open = this.#known.get(key) !== undefined;
    return rowButton(`${open ? "Hide" : "Show"} ${what}`, `of ${subject}`, () => {
      this.#known.set(key, open ? undefined : new Remote(load));
      store.redraw();
    });
  }

  /** @param {Preview | undefined} preview */
  content(preview) {
    const file = preview && this.#known.get(preview.key);
    const element = file?.read("once");
    return element ? kept(element) : file?.problem();
  }
}

/**
 * @param {string} address of an image, or of one in base64
 * @returns {Preview}
 */
export function storedScreenshot(address) {
  const load = async () => {
    const file = await (await getFile(address)).blob();
    return picture(file.type.startsWith("image/") ? file : fromBase64(await file.text()), address);
  };
  return { what: "screenshot", key: address, load };
}

/**
 * The screenshots in a script's report, each with its name.
 * @param {string} address
 * @returns {Promise<(Preview & {name: string})[]>}
 */
export async function reportedScreenshots(address) {
  /** @type {[string, unknown][]} */
  const files = [];
  const { outputs = {} } = JSON.parse(await (await getFile(address)).text(), (_, value) => {
    if (value?.action === "save_screenshot" && value.content)
      files.push([`Screenshot ${files.length + 1}`, value.content]);
    return value;
  });
  return [...files, ...Object.entries(outputs)].flatMap(([name, content], index) => {
    if (typeof content !== "string" || !content.startsWith(pngAddress)) return [];
    const key = `${address} ${index}`;
    const load = async () => picture(fromBase64(content.slice(pngAddress.length)), key);
    return [{ what: "screenshot", name, key, load }];
  });
}

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const content = new Uint8Array(binary.length);
  for (let i = 0; i < content.length; i++) content[i] = binary.charCodeAt(i);
  const kind = binary.startsWith("RIFF") ? "webp" : binary.startsWith("\xff") ? "jpeg" : "png";
  return new Blob([content], { type: `image/${kind}` });
}

/**
 * @param {Blob} file
 * @param {string} key
 */
async function picture(file, key) {
  const element = h("div.shot", { "data-key": key });
  const saveButton = () => button("Save image", () => save(file, `screenshot.${file.type.split("/")[1]}`));
  /** @param {boolean} whole */
  const draw = async (whole) => {
    const image = await createImageBitmap(file).catch(() => undefined);
    if (!image) {
      patch(element, [h("div.rest", {}, "This browser cannot show the screenshot.", saveButton())]);
      return;
    }
    const { width, height } = image;
    const shown = whole ? height : Math.min(height, slicePixels);
    const canvases = slices(image, shown);
    image.close();
    const cut = !whole && (height > width || shown < height);
    element.classList.toggle("whole", !cut);
    element.replaceChildren(
      h("div.picture", { role: "img", "aria-label": "Screenshot", tabindex: 0 }, ...canvases),
      h(
        "div.rest",
        {},
        `${number(width)} × ${number(height)} pixels${shown < height ? `, cut after ${number(shown)}` : ""}`,
        cut && button("Show the whole", () => drawInTurn(true)),
        saveButton(),
      ),
    );
  };
  /** @param {boolean} whole */
  const drawInTurn = (whole) => {
    const drawn = drawing.then(() => draw(whole));
    drawing = Promise.allSettled([drawn]);
    return drawn;
  };
  await drawInTurn(false);
  return element;
}

/**
 * @param {ImageBitmap} image
 * @param {number} shown how much of its height
 */
function slices(image, shown) {
  const scale = Math.min(1, maxWidth / image.width, Math.sqrt(maxPixels / (image.width * shown)));
  const [width, height, full] = [image.width, shown, image.height].map((side) => Math.ceil(side * scale));
  return Array.from({ length: Math.ceil(height / slicePixels) }, (_, index) => {
    const top = index * slicePixels;
    const canvas = document.createElement("canvas");
    Object.assign(canvas, { width, height: Math.min(height - top, slicePixels) });
    canvas.getContext("2d")?.drawImage(image, 0, -top, width, full);
    return canvas;
  });
}
