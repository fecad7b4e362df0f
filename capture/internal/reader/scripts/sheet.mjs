/**
 * Adds the picture of one page to the page that stands for a PDF, and returns how far down that then reaches.
 * @param {string} picture a PNG in base64
 */
export default async function (picture) {
  const { body } = document;
  if (!body.querySelector("img")) body.replaceChildren();
  body.style.cssText = "margin:0;display:grid;gap:8px;background:gray";
  const image = body.appendChild(Object.assign(new Image(), { src: `data:image/png;base64,${picture}` }));
  image.style.width = "100%";
  await image.decode();
  return image.offsetTop + image.offsetHeight;
}
