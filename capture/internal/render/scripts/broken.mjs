/**
 * Lists what the document lacks, though no request of it need have failed: what could not be asked for, or not be used.
 * @param {number} most entries to return
 * @param {number} longest characters of a URL
 * @param {string[] | null} rejected kinds of resource that the request does without
 */
export default function (most, longest, rejected) {
  /** @type {{url: string, kind: string, reason: string}[]} */
  const broken = [];
  /** @type {(text: string, kind: string, reason?: string, base?: string) => void} */
  const note = (text, kind, reason, base = document.baseURI) => {
    const url = URL.parse(text, base)?.href;
    if (!url) reason = "not an absolute URL; make it one, or send the file with the page";
    if (text.trim() && text[0] !== "#" && reason && broken.length < most && !rejected?.includes(kind))
      broken.push({ url: (url ?? text).slice(0, longest), kind, reason });
  };
  /** @param {string} css */
  const urlsIn = (css) => [...css.matchAll(/url\("([^"]*)"\)/g)].map((match) => match[1] ?? "");
  /** @param {string} family */
  const bare = (family) => family.replace(/^"|"$/g, "");

  for (const image of document.images) {
    if (image.complete && image.naturalWidth === 0)
      note(image.currentSrc || (image.getAttribute("src") ?? ""), "image", "not an image");
  }
  for (const script of document.scripts) note(script.getAttribute("src") ?? "", "script");
  for (const link of document.querySelectorAll("link")) {
    if (link.relList.contains("stylesheet"))
      note(
        link.getAttribute("href") ?? "",
        "stylesheet",
        link.integrity && !link.sheet ? "blocked: integrity" : "",
      );
  }

  // Markup that came with no address has nothing to resolve a relative one against.
  const adrift = document.baseURI === "about:blank";
  if (adrift) {
    for (const element of document.querySelectorAll("*"))
      for (const url of urlsIn(getComputedStyle(element).backgroundImage)) note(url, "image");
  }

  const faces = [...document.fonts];
  const failed = new Set(faces.filter((face) => face.status === "error").map((face) => bare(face.family)));
  // Of a family that has loaded in part, nothing here tells which file is at fault.
  for (const face of faces) if (face.status === "loaded") failed.delete(bare(face.family));
  for (const sheet of adrift || failed.size > 0 ? document.styleSheets : []) {
    try {
      for (const rule of sheet.cssRules) {
        if (rule instanceof CSSImportRule) note(rule.href, "stylesheet", "", sheet.href ?? undefined);
        if (!(rule instanceof CSSFontFaceRule)) continue;
        const family = bare(rule.style.getPropertyValue("font-family"));
        const [url] = urlsIn(rule.style.getPropertyValue("src"));
        const alone = faces.every((face) => bare(face.family) !== family || face.status === "error");
        if (url && failed.has(family) && alone) note(url, "font", "not a font", sheet.href ?? undefined);
      }
    } catch {} // another origin's rules cannot be read
  }

  // A call for data that the page's policy forbids never becomes a request.
  const observer = new ReportingObserver(() => {}, { types: ["csp-violation"], buffered: true });
  observer.observe();
  for (const { body } of observer.takeRecords()) {
    const { disposition, effectiveDirective, blockedURL } = /** @type {Record<string, string>} */ (body);
    if (disposition === "enforce" && effectiveDirective === "connect-src")
      note(blockedURL ?? "", "fetch", "blocked: csp");
  }
  observer.disconnect();
  return broken;
}
