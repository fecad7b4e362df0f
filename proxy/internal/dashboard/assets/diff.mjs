// Shows a unified diff side by side.
import { h, patch } from "./dom.mjs";
import { number, plural } from "./format.mjs";
import { button } from "./widgets.mjs";
import { download, getFile } from "./work.mjs";

const firstRows = 1000;
// More than this at once would freeze the page for seconds.
const furtherRows = 20_000;

/** @typedef {{before?: string, after?: string, same?: boolean}} Row one with neither side stands for lines left out */

/**
 * @param {string} address
 * @returns {import("./previews.mjs").Preview}
 */
export function storedDiff(address) {
  const load = async () => sideBySide(rowsOf(await (await getFile(address)).text()), address);
  return { what: "diff", key: address, load };
}

/**
 * @param {Row[]} rows
 * @param {string} address of the whole
 */
function sideBySide(rows, address) {
  const head = h("tr", {}, h("th", { scope: "col" }, "Before"), h("th", { scope: "col" }, "After"));
  const body = h("tbody");
  const rest = h("div.rest");
  /** @param {number} count */
  const add = (count) => {
    body.append(...rows.splice(0, count).map(draw));
    const offer = rows.length > furtherRows ? `Show ${number(furtherRows)} more` : "Show the whole";
    patch(rest, [
      rows.length > 0 && `${plural(rows.length, "more line")} to show`,
      rows.length > 0 && button(offer, () => add(furtherRows)),
      button("Save diff", () => download(address)),
    ]);
  };
  add(firstRows);
  return h("div", { "data-key": address }, h("table.diff", {}, h("thead", {}, head), body), rest);
}

/**
 * Puts each added line beside a removed one, while there are some.
 * @param {string} unified
 */
function rowsOf(unified) {
  /** @type {Row[]} */
  const rows = [];
  let unpaired = 0;
  for (const line of unified.split("\n").slice(3, -1)) {
    const text = line.slice(1);
    if (line[0] === "-") rows.push({ before: text });
    else if (line[0] !== "+") unpaired = rows.push(line[0] === " " ? { before: text, same: true } : {});
    else if (unpaired < rows.length) rows[unpaired++].after = text;
    else unpaired = rows.push({ after: text });
  }
  return rows;
}

/** @param {Row} row */
function draw({ before, after, same }) {
  if (same) return h("tr.same", {}, h("td", {}, before), h("td", {}, before));
  if (before === undefined && after === undefined) return h("tr.gap", {}, h("td", { colspan: 2 }, "⋯"));
  return h("tr", {}, side("del", before, after), side("ins", after, before));
}

/**
 * Marks the words between those with which both lines begin and end.
 * @param {"del" | "ins"} tag
 * @param {string | undefined} line
 * @param {string} [other]
 */
function side(tag, line, other = "") {
  if (line === undefined) return h("td.none");
  const [mine, theirs] = [line, other].map((text) => text.split(/( )/));
  const shorter = Math.min(mine.length, theirs.length);
  let start = 0;
  let end = 0;
  while (start < shorter && mine[start] === theirs[start]) start++;
  while (start + end < shorter && mine.at(-1 - end) === theirs.at(-1 - end)) end++;
  const rest = mine.length - end;
  const changed = h(tag, {}, mine.slice(start, rest).join(""));
  return h(`td.${tag}`, {}, mine.slice(0, start).join(""), changed, mine.slice(rest).join(""));
}
