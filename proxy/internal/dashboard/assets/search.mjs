// The search of a page that lists things. It is in the address, and its form only follows and changes that.
import { h, patch } from "./dom.mjs";
import { number, plain, sentence } from "./format.mjs";
import { store } from "./store.mjs";

/** @typedef {{name: string, title: string, example?: string, choices?: Record<string, string>}} Field */

// These say where in a list the view is, and a new search starts without them.
const places = ["after", "offset", "pages"];

/**
 * @param {string} page its address
 * @param {URLSearchParams} search
 * @param {(query: URLSearchParams) => void} [change] what differs from that search, which then starts at its top
 */
export function searchAddress(page, search, change) {
  const query = new URLSearchParams(search);
  for (const name of places) query.delete(name);
  change?.(query);
  return `${page}${query.size > 0 ? "?" : ""}${query.toString().replaceAll("%3A", ":")}`;
}

export class Search {
  page = location.hash.split("?")[0];
  query = new URLSearchParams();
  #onQuery;
  #controls;
  #chosen = h("div.labels");

  /**
   * @param {Field[]} fields
   * @param {(query: URLSearchParams) => void} onQuery is called with each search that `follow` finds
   */
  constructor(fields, onQuery) {
    this.#onQuery = onQuery;
    this.#controls = fields.map((field) => this.#control(field));
    this.element = h(
      "form.card.search",
      {
        role: "search",
        "data-key": "search",
        onsubmit: (/** @type {SubmitEvent} */ event) => {
          event.preventDefault();
          this.#submit();
        },
      },
      ...this.#controls.map(({ row }) => row),
      fields.some(({ choices }) => !choices) && h("button.primary", { type: "submit" }, "Search"),
      this.#chosen,
    );
  }

  /** @param {Field} field */
  #control({ name, title, example, choices }) {
    const id = `search-${name}`;
    const common = { id, "aria-describedby": `${id}-problem` };
    const input = /** @type {HTMLInputElement | HTMLSelectElement} */ (
      choices
        ? h("select", { ...common, oninput: () => this.#submit() })
        : h("input", { ...common, placeholder: example, autocapitalize: "none", spellcheck: "false" })
    );
    const problem = h("p.why", { id: `${id}-problem`, role: "alert" });
    const row = h(`div.field.by-${name}`, {}, h("label", { for: id }, title), input, problem);
    return { name, choices, input, problem, row };
  }

  /** Takes the search from the address. Its labels are listed under the fields, so that their field can take one more. */
  follow() {
    const query = new URLSearchParams(location.hash.match(/\?.*/)?.[0]);
    query.delete("token");
    this.query = query;
    this.count();
    for (const { name, input } of this.#controls)
      input.value = name === "label" ? "" : (query.get(name) ?? "");
    const labels = query.getAll("label").map((label) => {
      const href = this.address((rest) => rest.delete("label", label));
      return h("a.label.chosen", { href, "aria-label": `Remove ${plain(label)}` }, plain(label));
    });
    const narrowed = [...query.keys()].some((name) => !places.includes(name));
    patch(this.#chosen, [...labels, narrowed && h("a.clear", { href: this.page }, "Clear")]);
    this.#onQuery(query);
  }

  /** @param {(query: URLSearchParams) => void} [change] */
  address(change) {
    return searchAddress(this.page, this.query, change);
  }

  /** @param {string} address a search that is there already is made again */
  go(address) {
    if (address !== location.hash) {
      location.hash = address;
      return;
    }
    this.follow();
    store.redraw();
  }

  /**
   * Draws the choices, each with how many it would find if that is known. One that only the address has is among them.
   * @param {import("./types.mjs").Counts} [counts]
   */
  count(counts) {
    for (const { name, choices, input } of this.#controls) {
      if (!choices) continue;
      const asked = this.query.get(name) ?? "";
      const options = Object.entries({ [asked]: asked, "": "Any", ...choices });
      const order = ["", ...Object.keys(choices), asked];
      options.sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
      patch(
        input,
        options.map(([value, text]) => {
          const count = counts?.states[value];
          const suffix = count === undefined ? "" : ` (${number(count)}${counts?.cutShort ? "+" : ""})`;
          return h("option", { value, "data-key": value }, text + suffix);
        }),
      );
    }
  }

  /**
   * Reports whether the server's refusal is about one of the fields, and so is shown there.
   * @param {import("./api.mjs").Refusal | undefined} refusal
   * @param {boolean} [admin]
   */
  show(refusal, admin = false) {
    const message = refusal?.code === "bad_option" ? refusal.message : "";
    const [start, faulty] = message.match(/^parameter "(\w+)"/) ?? [""];
    for (const { name, input, problem, row } of this.#controls) {
      row.toggleAttribute("hidden", name === "tenant" && !admin && !this.query.has(name));
      input.ariaInvalid = `${name === faulty}`;
      patch(problem, [name === faulty && sentence(`this${message.slice(start.length)}`)]);
    }
    return this.#controls.some(({ name }) => name === faulty);
  }

  #submit() {
    const query = new URLSearchParams(this.query.getAll("label").map((label) => ["label", label]));
    for (const { name, input } of this.#controls) {
      const value = input.value.trim();
      if (value && !query.has(name, value)) query.append(name, value);
    }
    this.go(searchAddress(this.page, query));
  }
}
