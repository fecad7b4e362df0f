/**
 * Fills the empty page that stands for a PDF with the text of its pages.
 * @param {string[]} pages
 */
export default function (pages) {
  document.body.replaceChildren();
  for (const text of pages) {
    const pre = document.body.appendChild(document.createElement("pre"));
    pre.style.whiteSpace = "pre-wrap";
    pre.textContent = text;
  }
}
