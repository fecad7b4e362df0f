/**
 * Where in the markup an element is: whether within a link or emphasis, a table that is a grid, or one's cell,
 * and whether the nearest ol has its numbers written out.
 * @typedef {{marked: boolean, grid: boolean, cell: boolean, pre: boolean, counted?: boolean}} Place
 */

/**
 * Chooses the tag that stands for an element in markup, so that what is made of it has the breaks that
 * the page has. An empty name means none. Markdown's tables can hold only lines of text.
 * @param {Element} element
 * @param {string} display
 * @param {Place} place
 * @returns {{name: string, block: boolean, within: Place}}
 */
export default function (element, display, place) {
  const name = element.localName;
  /** @type {(name: string, block: boolean, change?: Partial<Place>) => {name: string, block: boolean, within: Place}} */
  const as = (name, block, change) => ({ name, block, within: change ? { ...place, ...change } : place });

  /** @param {HTMLTableElement} table */
  function isGrid(table) {
    if (place.marked || /^(presentation|none)$/.test(table.role ?? "")) return false;
    const cells = [...table.rows].flatMap((row) => [...row.cells]);
    if (table.querySelector("iframe, object, embed") || cells.length < 2) return false;
    if (cells.some((cell) => cell.localName === "th")) return true;
    if (cells.some((cell) => cell.textContent.replace(/\s+/g, " ").length > 1000)) return false;
    const headed = table.rows.length < 2 && table.querySelector("h1, h2, h3");
    return !headed && !table.querySelector("table") && cells.length > table.rows.length;
  }

  if (place.pre) return as(name === "code" ? name : "", false);
  if (!(element instanceof HTMLElement)) return as("", false);
  // Markdown would take a bar in code for the end of the cell.
  if (place.cell && /^(code|kbd|samp|var|tt)$/.test(name) && element.textContent.includes("|"))
    return as("", false);
  if (/^(a|b|strong|i|em|s|del|strike)$/.test(name)) return as(name, false, { marked: true });
  if (/^(span|code|kbd|samp|var|tt|u|mark|small|sup|sub|abbr|cite|q|time|label|ins)$/.test(name))
    return as(name, false);
  if (place.cell) return as("span", false);
  if (element instanceof HTMLTableElement)
    return isGrid(element) ? as(name, true, { grid: true }) : as("div", true);
  if (place.grid) {
    if (/^(td|th|caption)$/.test(name)) return as(name, true, { cell: true });
    return as(/^(thead|tbody|tfoot|tr)$/.test(name) ? name : "", true);
  }
  if (/^(pre|xmp|listing|plaintext)$/.test(name)) return as("pre", true, { pre: true });
  if (element instanceof HTMLOListElement) {
    // Markdown's numbers only count up by one.
    const counted = element.reversed || element.querySelector(":scope > li[value]") !== null;
    return as(counted ? "div" : name, true, { counted });
  }
  if (name === "li" && place.counted && element.parentElement instanceof HTMLOListElement)
    return as("div", true);
  const blocks =
    /^(h[1-6]|p|ul|li|dl|dt|dd|blockquote|article|aside|section|nav|main|header|footer|figure|figcaption|address|hr)$/;
  if (blocks.test(name)) return as(name, true);
  const inline = /^(inline|contents|ruby)/.test(display) || (display === "table-cell" && name !== "td");
  return inline || name === "button" ? as("span", false) : as("div", true);
}
