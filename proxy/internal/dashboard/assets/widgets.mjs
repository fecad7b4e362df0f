// The small parts that every page is made of.
import { h } from "./dom.mjs";

/** @import { Child } from "./dom.mjs" */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function pill(text, tone) {
  return h(`span.pill.${tone}`, {}, text);
}

/**
 * @param {string} title
 * @param {Child[]} aside
 * @param {...Child} body
 */
export function card(title, aside, ...body) {
  const head = h("div.card-head", {}, h("h2", {}, title), ...aside);
  return h("section.card", { "aria-label": title, "data-key": title }, head, ...body);
}

/**
 * @param {string} title
 * @param {...Child} aside
 */
export function heading(title, ...aside) {
  return h("div.heading", { "data-key": "heading" }, h("h1", {}, title), ...aside);
}

/**
 * @param {string} title
 * @param {...Child} hint
 */
export function empty(title, ...hint) {
  return h("div.empty", { "data-key": "empty" }, h("strong", {}, title), h("p", {}, ...hint));
}

/**
 * @param {string} text
 * @param {string} subject what it acts on, for those who hear the button and do not see its row
 * @param {() => unknown} onclick
 */
export function rowButton(text, subject, onclick) {
  return h("button.quiet", { type: "button", "aria-label": `${text} ${subject}`, onclick }, text);
}

/** @param {Record<string, Child>} terms those with no value are left out */
export function facts(terms) {
  const known = Object.entries(terms).filter(([, value]) => value);
  return h(
    "dl.facts",
    {},
    ...known.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 */
export function button(text, onclick) {
  return h("button", { type: "button", onclick }, text);
}

/** @param {import("./types.mjs").Usage} usage */
export function meter({ active, limit }) {
  const width = `${Math.min(100, (100 * active) / limit)}%`;
  return h("svg.meter", { "aria-hidden": "true" }, h("rect", { width, height: "100%" }));
}

/**
 * A column's style is "number", "action", "wide", "optional", which a narrow card leaves out, "extra", which
 * only a wide one shows, or several joined by dots.
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, style?: string}} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {(Column<Row> | false)[]} columns
 * @param {(row: Row) => string | false} [aside] what goes under a row in a card that is too narrow for its "extra" columns
 * @param {(row: Row) => Child} [under] what goes under a row in any card
 */
export function table(rows, key, columns, aside, under) {
  const shown = columns.filter((column) => column !== false);
  const head = shown.map(({ title, style = "" }) => h(`th.${style}`, { scope: "col" }, h("span", {}, title)));
  const body = rows.flatMap((row) => {
    const cells = shown.map(({ cell, style = "" }) => h(`td.${style}`, {}, cell(row)));
    const text = aside?.(row);
    const more = under?.(row);
    return [
      h("tr", { "data-key": key(row) }, ...cells),
      !!text && h("tr.aside", { "data-key": `${key(row)} aside` }, h("td", { colspan: shown.length }, text)),
      !!more && h("tr.under", { "data-key": `${key(row)} under` }, h("td", { colspan: shown.length }, more)),
    ];
  });
  const element = h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...body));
  return h("div.scroll", { "data-key": "table" }, element);
}
