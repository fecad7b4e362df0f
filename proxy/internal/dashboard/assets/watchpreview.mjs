// The part of a watch's form that shows what a run would compare.
import { advice } from "./advice.mjs";
import { call, Refusal, reason } from "./api.mjs";
import { h, patch } from "./dom.mjs";
import { plain, plainLines, plural } from "./format.mjs";
import { picker } from "./picker.mjs";
import { button } from "./widgets.mjs";

/** @import { Child } from "./dom.mjs" */
/** @import { Controls } from "./watchcontrols.mjs" */
/** @import { Definition } from "./watchfields.mjs" */

/**
 * @typedef {object} Previewed
 * @property {string} text
 * @property {{code: string, message: string}} [error]
 * @property {string[]} [unmatched]
 * @property {{url: string, reason: string}[]} [missing]
 * @property {boolean} [incomplete]
 * @property {import("./picker.mjs").Picture} [picture]
 */

// A page may wait for a browser, and then for itself.
const loadSeconds = 600;

// The fields that have a part in what is read.
const reading = [
  "include",
  "ignore",
  "ignoreText",
  "request",
  "device",
  "profile",
  "cookies",
  "connection",
  "format",
];

export class Preview {
  #pages = /** @type {HTMLSelectElement} */ (
    h("select", { "aria-label": "Page to preview", hidden: true, oninput: () => this.refresh() })
  );
  #load = button("Preview", () => this.#run());
  #status = h("p", { role: "status" });
  element = h("div.preview", {}, h("div.actions", {}, this.#load, this.#pages), this.#status);
  /** @type {Element[]} */
  #result = [];
  /** The request that is shown, as JSON. */
  #shown = "";
  /** @type {AbortController | undefined} set while a page loads */
  #loading;
  #controls;
  #definition;

  /**
   * @param {Controls} controls
   * @param {() => Definition} definition the watch as it would be saved
   */
  constructor(controls, definition) {
    this.#controls = controls;
    this.#definition = definition;
    this.refresh();
  }

  /** Follows what has been typed. */
  refresh() {
    const urls = [this.#definition().urls ?? []].flat().map(String);
    patch(
      this.#pages,
      [...new Set(urls)].map((url) => h("option", { value: url, "data-key": url }, plain(url))),
    );
    this.#pages.hidden = urls.length < 2;
    let status = "Loads the page as a run would, and shows the text that is compared.";
    if (this.#loading) status = "Loading the page…";
    else if (this.#shown === JSON.stringify(this.#request())) status = "This is what a run would find.";
    else if (this.#shown) status = "The form has changed since this preview. Press Preview again.";
    patch(this.#status, [status]);
  }

  close() {
    this.#loading?.abort();
  }

  #request() {
    const watch = this.#definition();
    return { url: this.#pages.value, ...Object.fromEntries(reading.map((name) => [name, watch[name]])) };
  }

  /** @param {boolean} [picked] it is for a change of rules, so the picture stays where the person has scrolled it */
  async #run(picked) {
    if (!this.#controls.check()) return;
    this.close();
    this.#loading = new AbortController();
    const { signal } = this.#loading;
    this.refresh();
    const json = this.#request();
    /** @type {Child[]} */
    let result = [];
    let shown = "";
    try {
      const answer = await (
        await call("POST", "watches/preview", { json, signal, seconds: loadSeconds })
      ).json();
      const kept = picked && pageOf(JSON.parse(this.#shown)) === pageOf(json);
      result = [kept ? this.#result[0] : await this.#picture(answer), ...findings(answer)];
      shown = JSON.stringify(json);
    } catch (error) {
      if (!signal.aborted && !this.#controls.refuse(error)) {
        result = [failure(error instanceof Refusal ? error : { message: `${reason(error)}; try again` })];
      }
    }
    if (signal.aborted) return;
    this.#loading = undefined;
    this.#shown = shown;
    for (const old of this.#result) if (!result.includes(old)) old.remove();
    this.#result = result.filter((child) => child instanceof Element);
    this.element.append(...this.#result.filter((element) => !element.parentNode));
    this.refresh();
  }

  /** @param {Previewed} answer */
  #picture({ picture }) {
    /** @param {string} name */
    const addTo = (name) => (/** @type {string} */ selector) => {
      const lines = this.#controls.texts()[name].split("\n").filter(Boolean);
      this.#controls.set(name, [...new Set([...lines, selector])].join("\n"));
      this.#run(true);
    };
    return picture && picker(picture, { "Watch this": addTo("include"), "Ignore this": addTo("ignore") });
  }
}

/**
 * Is the same for two requests that differ only in what they take from the page.
 * @param {Definition} request
 */
function pageOf(request) {
  return JSON.stringify({ ...request, include: undefined, ignore: undefined, ignoreText: undefined });
}

/** @param {{code?: string, message: string}} error */
function failure({ code, message }) {
  return h("p.notice", { role: "alert" }, advice(code, message));
}

/** @param {Previewed} answer */
function findings({ text, error, unmatched = [], missing = [], incomplete, picture }) {
  const notes = [
    ...unmatched.map((selector) => `No text was found for “${plain(selector)}”.`),
    ...missing.map((part) => `${plain(part.url)} is missing, since ${plain(part.reason)}.`),
    !picture && "The page could not be drawn, so nothing can be picked from it.",
    incomplete && "The page had not finished loading.",
  ];
  const cut = picture?.cut && h("p", {}, "The page is large, so only its first part can be picked from.");
  if (error) return [cut, failure(error)];
  return [
    cut,
    ...notes.map((note) => !!note && h("p.why", {}, note)),
    h("h3", {}, `Text that is compared: ${plural(text.split("\n").length - 1, "line")}`),
    text !== "" &&
      h("pre", { role: "region", "aria-label": "Text that is compared", tabindex: 0 }, plainLines(text)),
  ];
}
