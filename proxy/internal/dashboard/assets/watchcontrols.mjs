// The controls of a watch's form. They are made once, so a refresh leaves what is typed alone.
import { correction } from "./advice.mjs";
import { Refusal } from "./api.mjs";
import { h } from "./dom.mjs";
import { number } from "./format.mjs";
import { fields } from "./watchfields.mjs";

/** @import { Field, Texts } from "./watchfields.mjs" */

export class Controls {
  /** @type {Record<string, {element: Element, input: HTMLInputElement, why: Element}>} */
  #parts = {};

  /** @param {Texts} texts */
  constructor(texts) {
    for (const field of fields) {
      const { name, label, hint, suggestions } = field;
      const input = /** @type {HTMLInputElement} */ (control(field));
      const why = h("p.why", { id: `${name}-why` });
      const element = h(
        "div.field",
        { oninput: () => this.mark(name, "") },
        h("label", { for: name }, label),
        input,
        why,
        suggestions &&
          h("datalist", { id: `${name}-list` }, ...suggestions.map((one) => h("option", { value: one }))),
        hint && h("small", { id: `${name}-hint` }, hint),
      );
      this.#parts[name] = { element, input, why };
      if (texts[name]) input.value = texts[name];
    }
  }

  /** @param {string} name */
  element(name) {
    return this.#parts[name].element;
  }

  /** @returns {Texts} */
  texts() {
    return Object.fromEntries(fields.map(({ name }) => [name, this.#parts[name].input.value]));
  }

  /**
   * @param {string} name
   * @param {string} text
   */
  set(name, text) {
    this.#parts[name].input.value = text;
  }

  /**
   * @param {string} name
   * @param {string} problem empty to take the mark away
   */
  mark(name, problem) {
    const { input, why } = this.#parts[name];
    why.textContent = problem;
    input.ariaInvalid = problem ? "true" : null;
  }

  /** Goes to the first field that is marked, and reports whether there is one. */
  showMark() {
    const marked = Object.values(this.#parts).find(({ input }) => input.ariaInvalid);
    marked?.input.focus({ preventScroll: true });
    marked?.element.scrollIntoView({ block: "center" });
    return marked !== undefined;
  }

  /** Clears the marks, and reports whether all the numbers can be sent. A browser gives one that is mistyped as empty. */
  check() {
    for (const { name, kind, range } of fields) {
      const what = kind === "seconds" ? "a number of seconds" : "a whole number";
      const wrong = range && !this.#parts[name].input.validity.valid;
      this.mark(
        name,
        wrong ? `Write ${what} from ${range.map(number).join(" to ")}, or leave it empty.` : "",
      );
    }
    return !this.showMark();
  }

  /**
   * Puts a refusal beside the field that it names, and reports whether the form has that.
   * @param {unknown} error
   */
  refuse(error) {
    if (!(error instanceof Refusal)) return false;
    const name = error.field?.replace(/\[\d+\]$/, "") ?? "";
    if (!Object.hasOwn(this.#parts, name)) return false;
    this.mark(name, correction(error.message));
    return this.showMark();
  }
}

/** @param {Field} field */
function control({ name, hint, example, kind, range, choices, suggestions }) {
  const common = { id: name, name, "aria-describedby": `${name}-why${hint ? ` ${name}-hint` : ""}` };
  if (choices) {
    return h(
      "select",
      common,
      ...Object.entries(choices).map(([value, text]) => h("option", { value }, text)),
    );
  }
  const typed = {
    ...common,
    placeholder: example,
    spellcheck: "false",
    autocapitalize: "none",
    autocomplete: "off",
  };
  if (kind === "lines") return h("textarea", { ...typed, rows: 3, required: name === "urls" });
  if (!range) return h("input", { ...typed, type: "text", list: suggestions && `${name}-list` });
  return h("input", {
    ...typed,
    type: "number",
    min: range[0],
    max: range[1],
    step: kind === "seconds" && "any",
  });
}
