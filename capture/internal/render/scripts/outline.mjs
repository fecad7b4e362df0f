import visible from "../../reader/scripts/visible.mjs";

/**
 * Lists the elements that show in the top left of the page, each with a selector that matches it alone.
 * A selector goes by names that the page's author chose, and by position only where there are none.
 * @param {number} width
 * @param {number} height
 * @param {number} most
 */
export default function (width, height, most) {
  /** @typedef {{left: number, top: number, right: number, bottom: number}} Edges */
  const landmark =
    /^(html|body|main|article|aside|header|footer|nav|form|table|h[1-3]|time|address)$|^[a-z]+-/;
  // Names that a build or a database has made, or that tell of a passing state.
  const fleeting =
    /\d{3}|\d[a-z]+\d|^(css|sc|jsx|svelte|ng|ember|radix|is|has)-|^_|__(?=\w*[A-Z\d])[\w-]{5,6}$|[^\p{L}\d_-]|^(active|selected|current|open|hover|focus|loaded|odd|even)$/u;
  // Classes that say how a thing looks, and not what it is.
  const cosmetic = /^-?([mp][trblxyse]?|[wh]|gap|col|text|font|bg|border|flex|grid|items|justify)(-|$)/;

  /** @type {Map<Element, string[]>} */
  const known = new Map();
  /** @type {Map<string, Element[]>} */
  const bearers = new Map();
  /** @type {Map<Node | null, Element[]>} */
  const broods = new Map();
  /** @type {Document[]} those of this origin, which a watch's selectors reach into */
  const framed = [];
  /**
   * A frame's elements are no instances of this window's Element.
   * @param {Node} node
   * @returns {node is Element}
   */
  const isElement = (node) => node instanceof Element || node.nodeType === Node.ELEMENT_NODE;
  /** @param {Element} element */
  const tagOf = (element) => CSS.escape(element.localName);
  /**
   * A form's field that is named "children" takes the place of that property.
   * @param {Node | null} node
   */
  const inside = (node) => [...(node?.childNodes ?? [])].filter(isElement);
  /** @param {Element} element */
  const childrenOf = (element) => [...inside(element.shadowRoot), ...inside(element)];

  /** @param {Element} element */
  function learn(element) {
    /** @param {string} name */
    const lasting = (name) => name !== "" && name.length <= 40 && !fleeting.test(name);
    const classes = [...element.classList].filter((name) => lasting(name) && !cosmetic.test(name));
    const names = [
      ...[element.getAttribute("id") ?? ""].filter(lasting).map((id) => `#${CSS.escape(id)}`),
      ...["data-testid", "data-test", "itemprop"]
        .filter((name) => lasting(element.getAttribute(name) ?? ""))
        .map((name) => `[${name}="${element.getAttribute(name)}"]`),
      ...(landmark.test(element.localName) ? [tagOf(element)] : []),
      ...["", tagOf(element)].flatMap((tag) => classes.map((name) => `${tag}.${CSS.escape(name)}`)),
    ];
    known.set(element, names);
    // In quirks mode, ids and classes match in any case.
    for (const name of new Set(names.map((one) => one.toLowerCase()))) {
      if (name === "body" && element.ownerDocument !== document) continue;
      if (!bearers.get(name)?.push(element)) bearers.set(name, [element]);
    }
    childrenOf(element).forEach(learn);
    const body = /** @type {HTMLIFrameElement} */ (element).contentDocument?.body;
    if (body) {
      framed.push(body.ownerDocument);
      learn(body);
    }
  }

  /** @param {Element} element */
  const ownName = (element) =>
    known.get(element)?.find((name) => bearers.get(name.toLowerCase())?.length === 1);

  /**
   * @param {Element} element
   * @param {string} above its parent's selector, or its host's
   * @param {Element | undefined} anchor the nearest that holds it and has a name of its own
   */
  function selectorOf(element, above, anchor) {
    const own = ownName(element);
    if (own) return own;
    const tag = tagOf(element);
    const names = [...(known.get(element) ?? []), tag];
    const root = element.getRootNode();
    /** @type {(name: string) => boolean} */
    const onlyInAnchor = (name) =>
      anchor?.querySelector(name) === element && anchor.querySelectorAll(name).length === 1;
    const within = names.find(onlyInAnchor);
    if (anchor && within) return `${ownName(anchor)} ${within}`;
    const siblings = broods.get(element.parentNode) ?? inside(element.parentNode);
    broods.set(element.parentNode, siblings);
    const place = siblings.filter((one) => one.localName === element.localName).indexOf(element) + 1;
    const step =
      names.find((name) => !siblings.some((one) => one !== element && one.matches(name))) ??
      `${tag}:nth-of-type(${place})`;
    if (element.parentElement) return `${above} > ${step}`;
    if (!(root instanceof ShadowRoot)) return ":root";
    return `${above} >>>> ${step}${root.querySelectorAll(step).length > 1 ? ":not(* > *)" : ""}`;
  }

  /**
   * Every frame has a body too, so a selector that begins there may need to say which.
   * @param {string} selector
   */
  function outsideFrames(selector) {
    const [path] = selector.split(" >>>> ");
    const shared = path.startsWith("body ") && framed.some((frame) => frame.querySelector(path));
    return shared && document.querySelector("body iframe")
      ? selector.replace("body", "body:has(iframe)")
      : selector;
  }

  /**
   * Reports whether an element is opaque, and on top at its middle. One that fills the window may be a backdrop.
   * @param {Element} element
   * @param {Edges} edges
   */
  function covers(element, { left, top, right, bottom }) {
    const sheer = /(^rgba.*,|\/) 0(\.[0-8]\d*)?\)$/.test(getComputedStyle(element).backgroundColor);
    if (sheer || (right - left) * (bottom - top) > 0.9 * innerWidth * innerHeight) return false;
    const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
    return element.contains(root.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  }

  /** @type {Set<Element>} those that stay in the window as it scrolls */
  const pinned = new Set();
  /** @type {{selector: string, parent: number, x: number, y: number, width: number, height: number, text: string, floats: boolean}[]} */
  const found = [];
  /** @type {Edges} */
  const picture = { left: -scrollX, top: -scrollY, right: width - scrollX, bottom: height - scrollY };

  /**
   * @param {Element} element
   * @param {() => string} above
   * @param {Element | undefined} anchor
   * @param {number} parent
   * @param {Edges} clip what the elements round it let show
   */
  function visit(element, above, anchor, parent, clip) {
    const style = getComputedStyle(element);
    if (found.length === most || style.display === "none") return;
    const outer = style.position === "fixed" ? picture : clip;
    if (style.position === "fixed") pinned.add(element);
    const box = element.getBoundingClientRect();
    const [left, top] = [Math.max(box.left, outer.left), Math.max(box.top, outer.top)];
    const [right, bottom] = [Math.min(box.right, outer.right), Math.min(box.bottom, outer.bottom)];
    let selector = "";
    const named = () => (selector ||= selectorOf(element, above(), anchor));
    const shows = right - left > 1 && bottom - top > 1 && visible(element);
    const listed = shows && element !== document.documentElement && named().length <= 1000;
    if (listed) {
      // biome-ignore lint/performance/useDomNodeTextContent: only what shows is wanted
      const words = element instanceof HTMLElement ? element.innerText.trimStart().slice(0, 200) : "";
      found.push({
        selector: outsideFrames(selector),
        parent,
        x: Math.round(left + scrollX),
        y: Math.round(top + scrollY),
        width: Math.round(right - left),
        height: Math.round(bottom - top),
        text: words.replace(/\s+/g, " ").slice(0, 80).toWellFormed(),
        floats:
          found[parent]?.floats || (pinned.has(element) && covers(element, { left, top, right, bottom })),
      });
    }
    if (element instanceof SVGElement) return;
    const index = listed ? found.length - 1 : parent;
    const clips =
      style.overflow !== "visible" &&
      !/^(contents|inline)$/.test(style.display) &&
      !element.matches("html, body");
    for (const child of childrenOf(element)) {
      if (pinned.has(element)) pinned.add(child);
      const near = ownName(element) ? element : anchor;
      visit(
        child,
        named,
        child.parentElement ? near : undefined,
        index,
        clips ? { left, top, right, bottom } : outer,
      );
    }
  }

  if (!document.documentElement) return found;
  learn(document.documentElement);
  visit(document.documentElement, () => "", undefined, -1, picture);
  return found;
}
