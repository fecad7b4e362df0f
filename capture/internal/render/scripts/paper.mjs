/**
 * Sets the size of the paper, over the page's own rules.
 * @param {number} width in CSS pixels
 * @param {number} height
 */
export default function (width, height) {
  const world = /** @type {{paper?: CSSStyleSheet}} */ (globalThis);
  world.paper ??= new CSSStyleSheet();
  const size = `size: ${width}px ${height}px !important`;
  world.paper.replaceSync(`@layer { @page { ${size} } @page :first { ${size} } }`);
  if (!document.adoptedStyleSheets.includes(world.paper)) document.adoptedStyleSheets.push(world.paper);
}
