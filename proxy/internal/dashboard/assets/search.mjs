// History's form. The search itself is in the address, and the form only follows and changes that.
import { h, patch } from "./dom.mjs";
import { plain, sentence } from "./format.mjs";
import { historyAddress } from "./records.mjs";

/** @type {{name: string, title: string, example?: string, choices?: Record<string, string>}[]} */
const fields = [
  { name: "label", title: "Label", example: "build:812" },
  { name: "url", title: "Text in a URL", example: "/checkout" },
  { name: "name", title: "Session name" },
  { name: "tenant", title: "Tenant" },
  { name: "failed", title: "Outcome", choices: { true: "Failed", false: "Did not fail" } },
  {
    name: "state",
    title: "State",
    choices: { running: "Running", ended: "Ended", refused: "Refused", gave_up: "Gave up" },
  },
  { name: "ending", title: "Ending", example: "idle_timeout" },
  { name: "since", title: "Since", example: "10m, 2h or 7d" },
  { name: "until", title: "Until", example: "2026-01-31" },
];

export class SearchForm {
  #query = new URLSearchParams();
  #go;
  #controls = fields.map(({ name, title, example, choices }) => {
    const id = `search-${name}`;
    const common = { id, "aria-describedby": `${id}-problem` };
    const options = [["", "Any"], ...Object.entries(choices ?? {})];
    const input = /** @type {HTMLInputElement | HTMLSelectElement} */ (
      choices
        ? h("select", { ...common, oninput: () => this.#submit() }, ...options.map(option))
        : h("input", { ...common, placeholder: example, autocapitalize: "none", spellcheck: "false" })
    );
    const problem = h("p.why", { id: `${id}-problem`, role: "alert" });
    const row = h(`div.field.by-${name}`, {}, h("label", { for: id }, title), input, problem);
    return { name, input, problem, row };
  });
  #chosen = h("div.labels");
  element = h(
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
    h("button.primary", { type: "submit" }, "Search"),
    this.#chosen,
  );

  /** @param {(address: string) => void} go */
  constructor(go) {
    this.#go = go;
  }

  /**
   * The labels of a search are listed under the fields, so that their field can take one more.
   * @param {URLSearchParams} query
   */
  fill(query) {
    this.#query = query;
    for (const { name, input } of this.#controls)
      input.value = name === "label" ? "" : (query.get(name) ?? "");
    const labels = query.getAll("label").map((label) => {
      const href = historyAddress(query, (rest) => rest.delete("label", label));
      return h("a.label.chosen", { href, "aria-label": `Remove ${plain(label)}` }, plain(label));
    });
    patch(this.#chosen, [...labels, query.size > 0 && h("a.clear", { href: "#/history" }, "Clear")]);
  }

  /**
   * Reports whether the server's refusal is about one of the fields, and so is shown there.
   * @param {boolean} admin
   * @param {string} refusal empty for none
   */
  show(admin, refusal) {
    const [start, faulty] = refusal.match(/^parameter "(\w+)"/) ?? [""];
    for (const { name, input, problem, row } of this.#controls) {
      row.toggleAttribute("hidden", name === "tenant" && !admin && !this.#query.has(name));
      input.ariaInvalid = `${name === faulty}`;
      patch(problem, [name === faulty && sentence(`this${refusal.slice(start.length)}`)]);
    }
    return this.#controls.some(({ name }) => name === faulty);
  }

  #submit() {
    const query = new URLSearchParams(this.#query.getAll("label").map((label) => ["label", label]));
    for (const { name, input } of this.#controls) {
      const value = input.value.trim();
      if (value && !query.has(name, value)) query.append(name, value);
    }
    this.#go(historyAddress(query));
  }
}

/** @param {string[]} choice */
function option([value, text]) {
  return h("option", { value }, text);
}
