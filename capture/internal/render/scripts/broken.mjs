/**
 * Lists what the document lacks, though no request of it need have failed: what could not be asked for, or not be used.
 * An entry with no reason is a font's source that the document has done well without.
 * @param {number} most entries to return
 * @param {number} longest characters of a URL
 * @param {string[] | null} rejected kinds of resource that the request does without
 * @param {{url: string, kind: string}[] | null} doubtful images that are text, and sheets that have another type than CSS
 */
export default function (most, longest, rejected, doubtful) {
  /** @type {{url: string, kind: string, reason: string}[]} */
  const broken = [];
  if (location.protocol.startsWith("chrome")) return broken; // an error page, or the PDF viewer
  /**
   * Without a reason, it notes only what is no URL.
   * @type {(text: string | null, kind: string, reason?: string, base?: string | null) => void}
   */
  const note = (text, kind, reason, base) => {
    if (!text?.trim() || text[0] === "#") return;
    const url = URL.parse(text, base ?? document.baseURI)?.href;
    if (!url) reason = "not an absolute URL; make it one, or send the file with the page";
    if (reason !== undefined && broken.length < most && !rejected?.includes(kind))
      broken.push({ url: (url ?? text).slice(0, longest), kind, reason });
  };
  /** @param {string} css */
  const urlsIn = (css) => [...css.matchAll(/url\("([^"]*)"\)/g)].map((match) => match[1] ?? "");
  /** @param {string} family */
  const bare = (family) => family.replace(/^"|"$/g, "");

  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots)
    for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
  /** @param {string} selector */
  const all = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);

  for (const image of all("img")) {
    if (!(image instanceof HTMLImageElement) || !image.complete || image.naturalWidth > 0) continue;
    const pixel =
      image.style.display === "none" ||
      ["width", "height"].every(
        (side) => Number.parseFloat(image.getAttribute(side) ?? image.style.getPropertyValue(side)) <= 1,
      );
    note(image.currentSrc || image.getAttribute("src"), "image", pixel ? undefined : "not an image");
  }

  const texts = new Set(doubtful?.filter(({ kind }) => kind === "image").map(({ url }) => url));
  /** @param {string} text */
  const noteImage = (text) => {
    const url = URL.parse(text, document.baseURI)?.href.split("#")[0] ?? "";
    note(text, "image", texts.has(url.slice(0, longest)) ? "not an image" : undefined);
  };
  for (const { url, kind } of doubtful ?? []) {
    const forgiven = document.compatMode === "BackCompat" && URL.parse(url)?.origin === origin;
    if (kind === "stylesheet" && !forgiven) note(url, kind, "its type is not text/css");
  }

  /** @type {[kind: string, selector: string, attribute: string][]} */
  const references = [
    ["script", "script:not([nomodule])", "src"],
    ["script", "link[rel~=modulepreload i], link[rel~=preload i][as=script i]", "href"],
    ["stylesheet", "link[rel~=stylesheet i]:not([disabled]), link[rel~=preload i][as=style i]", "href"],
    ["font", "link[rel~=preload i][as=font i]", "href"],
    ["image", "link[rel~=preload i][as=image i]", "href"],
    ["image", "video", "poster"],
    ["image", "input[type=image i]", "src"],
    ["image", "img, picture > source", "srcset"],
    ["image", "image, feImage", "href"],
    ["other", "use", "href"],
    ["document", "iframe:not([srcdoc]), frame, embed", "src"],
    ["document", "object", "data"],
    [
      "media",
      ":is(video, audio):not([preload=none i]), :is(video, audio):not([preload=none i]) > source",
      "src",
    ],
  ];
  for (const [kind, selector, attribute] of references) {
    for (const element of all(selector)) {
      let text = element.getAttribute(attribute) ?? element.getAttribute(`xlink:${attribute}`) ?? "";
      if (attribute === "srcset") text = text.trim().split(/,?\s/)[0] ?? "";
      if (kind === "image") noteImage(text);
      else note(text, kind);
    }
  }

  // Markup that came with no address has nothing to resolve a relative one against.
  if (document.baseURI.startsWith("about:") || texts.size > 0) {
    for (const element of all("*")) {
      for (const pseudo of ["", "::before", "::after"]) {
        const style = getComputedStyle(element, pseudo);
        if (pseudo && style.content === "none") continue;
        const { backgroundImage, content, listStyleImage, borderImageSource, maskImage } = style;
        urlsIn(backgroundImage + content + listStyleImage + borderImageSource + maskImage).forEach(noteImage);
      }
    }
  }

  const faces = [...document.fonts];
  /** @param {CSSStyleSheet | null} sheet */
  const readRules = (sheet) => {
    try {
      for (const rule of sheet?.cssRules ?? []) {
        if (rule instanceof CSSImportRule) {
          note(rule.href, "stylesheet", undefined, sheet?.href);
          readRules(rule.styleSheet);
        }
        if (!(rule instanceof CSSFontFaceRule)) continue;
        const family = bare(rule.style.getPropertyValue("font-family"));
        const states = faces.filter((face) => bare(face.family) === family).map((face) => face.status);
        const urls = urlsIn(rule.style.getPropertyValue("src"));
        if (states.includes("error")) note(urls[0] ?? "", "font", undefined, sheet?.href);
        else if (states.includes("loaded") && !states.includes("loading"))
          for (const url of urls.slice(0, -1))
            if (URL.canParse(url, sheet?.href ?? document.baseURI)) note(url, "font", "", sheet?.href);
      }
    } catch {} // another origin's rules cannot be read
  };
  if (faces.length > 0 || document.baseURI.startsWith("about:"))
    for (const sheet of document.styleSheets) readRules(sheet);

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
