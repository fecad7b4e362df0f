/**
 * Lays a header and a footer out in a blank page as Chrome's printing does, once.
 * @param {[string, string]} markups
 * @param {string} title of the page that is printed
 * @returns {string[] | null} the sources of the font families that have failed, or null while a font is loading
 */
export default function (markups, title) {
  if (!document.body.firstChild) {
    for (const [i, id] of ["header", "footer"].entries())
      document.body.append(Object.assign(document.createElement("div"), { id, innerHTML: markups[i] }));
    for (const element of document.querySelectorAll(".date, .url, .pageNumber, .totalPages"))
      element.textContent = `${new Date().toLocaleString()} a0`;
    for (const element of document.querySelectorAll(".title")) element.textContent = title;
  }
  document.body.getBoundingClientRect();
  const faces = [...document.fonts];
  if (faces.some((face) => face.status === "loading")) return null;
  const failed = faces
    .filter((face) => face.status === "error")
    .map((face) => face.family.replaceAll('"', ""));
  /** @type {(rule: CSSRule) => string[]} */
  const sourcesOf = (rule) => {
    if (rule instanceof CSSGroupingRule) return [...rule.cssRules].flatMap(sourcesOf);
    if (!(rule instanceof CSSFontFaceRule)) return [];
    const family = rule.style.getPropertyValue("font-family").replaceAll('"', "");
    return (failed.includes(family) && rule.style.getPropertyValue("src").match(/http:[^"]+/g)) || [];
  };
  return [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].flatMap(sourcesOf));
}
