/**
 * Loads fonts and images into the renderer's cache, and keeps them there. The document doesn't use them.
 * It returns whether each image is one that can't be decoded.
 * @param {string[] | null} fonts data URLs
 * @param {string[] | null} images data URLs
 */
export default async function (fonts, images) {
  const faces = (fonts ?? []).map((url) => new FontFace("cached", `url(${JSON.stringify(url)})`));
  const pictures = (images ?? []).map((src) => Object.assign(new Image(), { src }));
  Reflect.set(globalThis, Symbol(), [faces, pictures]);
  await Promise.allSettled([...faces.map((face) => face.load()), ...pictures.map((image) => image.decode())]);
  return pictures.map((image) => image.naturalWidth === 0);
}
