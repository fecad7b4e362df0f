/**
 * Sets the size of the paper, over the page's own rules.
 * @param {number} width in CSS pixels
 * @param {number} height
 */
export default function (width, height) {
  const world = /** @type {{paper?: CSSStyleSheet, firstPaper?: HTMLStyleElement}} */ (globalThis);
  const size = `size: ${width}px ${height}px !important`;
  const rules = `@page { ${size} } @page :first { ${size} }`;
  // No content security policy forbids this sheet.
  world.paper ??= new CSSStyleSheet();
  world.paper.replaceSync(rules);
  if (!document.adoptedStyleSheets.includes(world.paper)) document.adoptedStyleSheets.push(world.paper);
  // In Chrome 156, of two sheets with an important size, the first wins.
  world.firstPaper ??= document.createElement("style");
  world.firstPaper.textContent = rules;
  document.head?.prepend(world.firstPaper);
}
