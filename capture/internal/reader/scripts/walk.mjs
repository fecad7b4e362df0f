import field from "./field.mjs";
import frame from "./frame.mjs";
import tag from "./tag.mjs";
import makeWriter from "./writer.mjs";

/**
 * @typedef {object} Options
 * @property {number} most characters
 * @property {boolean} [markup] write HTML, not text
 * @property {boolean} [untyped] leave out what can be typed over
 * @property {string} [vacant] what an empty cell says
 * @property {Map<Element, number[]>} [include] write only these elements, each with the numbers of its selectors
 * @property {Set<Element>} [ignore]
 */

/**
 * Reads what an element shows, in the order that it is laid out in: a shadow tree in the place of its host's
 * children, with its slots filled. A frame leaves its index between two NULs, which no text has.
 * @param {Element} root
 * @param {Options} options
 */
export default function (root, { most, markup = false, untyped = false, vacant = "", include, ignore }) {
  /** @typedef {import("./tag.mjs").Place} Place */
  /** @typedef {() => (DOMRect | undefined)[]} Boxes */
  const writer = makeWriter(markup, most);
  const range = document.createRange();
  const ordinary = /^(a|b|code|div|em|h[1-6]|i|li|p|pre|span|strong|td|th)$/;
  const found = {
    text: "",
    /** @type {(NonNullable<ReturnType<typeof frame>> & {under: number[], named: boolean})[]} */
    frames: [],
    /** @type {Set<number>} the selectors that gave text */
    gave: new Set(),
    /** Whether there is any text or any picture, included or not. */
    worded: false,
    pictured: false,
  };
  /** @type {number[]} the selectors of the included elements that the walk is in */
  let under = [];
  const writing = () => !include || under.length > 0;

  /** @type {(text: string, boxes: Boxes) => void} */
  function put(text, boxes) {
    if (/[^\s\u200b-\u200d\ufeff]/.test(text)) {
      found.worded = true;
      for (const selector of under) found.gave.add(selector);
    }
    if (text && writing()) writer.put({ text, boxes });
  }

  /** @type {(text: string, style: CSSStyleDeclaration) => string} */
  function transformed(text, style) {
    const language = /^"([a-z]{2,3})\b/i.exec(style.getPropertyValue("-webkit-locale"))?.[1] ?? "en";
    if (style.textTransform === "uppercase") return text.toLocaleUpperCase(language);
    if (style.textTransform === "lowercase") return text.toLocaleLowerCase(language);
    if (style.textTransform !== "capitalize") return text;
    const first = /(?<![\p{L}\p{N}\p{M}'’])\p{L}/gu;
    return text.replace(first, (c, at) => (at > 0 || writer.atWord() ? c.toLocaleUpperCase(language) : c));
  }

  /** @type {(data: string, style: CSSStyleDeclaration, boxes: Boxes) => void} */
  function write(data, style, boxes) {
    const spaces = style.whiteSpaceCollapse;
    const whole = data.replaceAll("\0", "");
    const lines = spaces === "collapse" || spaces === "preserve-spaces" ? [whole] : whole.split(/\r?\n/);
    lines.forEach((line, i) => {
      if (i > 0 && writing()) writer.newline();
      const collapses = spaces === "collapse" || spaces === "preserve-breaks";
      const [, lead, text = "", trail] = collapses
        ? (/^( ?)(.*?)( ?)$/s.exec(line.replace(/[ \t\r\n\f]+/g, " ")) ?? [])
        : ["", "", line, ""];
      if (lead) writer.space();
      put(style.textTransform === "none" ? text : transformed(text, style), boxes);
      if (trail) writer.space();
    });
  }

  /** @type {(node: Text, style: CSSStyleDeclaration) => void} */
  function text(node, style) {
    if (style.whiteSpaceCollapse === "collapse" && /^[ \t\r\n\f]*$/.test(node.data)) {
      if (node.data) writer.space();
      return;
    }
    if (style.visibility !== "visible" || style.getPropertyValue("-webkit-text-security") !== "none") return;
    /** @type {DOMRect[] | undefined} */
    let measured;
    const boxes = () => {
      range.selectNodeContents(node);
      measured ??= [...range.getClientRects()];
      return measured;
    };
    // A fallback is drawn nowhere, and neither is what no slot of a component takes.
    if (ordinary.test(node.parentElement?.localName ?? "") || boxes().length > 0)
      write(node.data, style, boxes);
  }

  /** @type {(element: Element, which: "::before" | "::after") => void} */
  function generated(element, which) {
    const style = getComputedStyle(element, which);
    const { content } = style;
    if (content === "none" || content === "normal" || content === '""') return;
    if (style.display === "none" || style.visibility !== "visible" || style.opacity === "0") return;
    let words = "";
    // What follows a slash is for screen readers, and icon fonts draw the private letters.
    for (const [token, string] of content.matchAll(
      /"((?:\\.|[^\\"])*)"|[\w-]+\((?:"(?:\\.|[^\\"])*"|[^)])*\)|\//gs,
    )) {
      if (token === "/") break;
      words += (string ?? "").replace(
        /\\([\da-f]{1,6}) ?|\\(.)/gis,
        (_, hex, c) => c ?? String.fromCodePoint(Number.parseInt(hex, 16)),
      );
    }
    words = words.replace(/[\p{Co}\u200b]/gu, "");
    if (!words) return;
    const sides = ["marginLeft", "marginRight", "paddingLeft", "paddingRight"];
    const spaced =
      !style.display.startsWith("inline") || sides.some((side) => Reflect.get(style, side) !== "0px");
    const boxes = [...element.getClientRects()];
    if (spaced) writer.space();
    // Only its outer end is known: that of its element.
    write(words, style, () => (which === "::before" ? [boxes[0], undefined] : [undefined, boxes.at(-1)]));
    if (spaced) writer.space();
  }

  /** @param {Element} element */
  function childrenOf(element) {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    if (assigned.length > 0) return assigned;
    /** @type {Node[]} */
    const children = [];
    // A form's fields hide its properties of the same names.
    let child = Reflect.get(Node.prototype, "firstChild", element.shadowRoot ?? element);
    for (; child; child = Reflect.get(Node.prototype, "nextSibling", child)) children.push(child);
    if (/^(canvas|object|video|audio)$/.test(element.localName))
      // these hold what is shown only if they fail
      return children.filter((node) => !(node instanceof Element) || node.checkVisibility());
    if (element instanceof HTMLDetailsElement) {
      const summary = element.querySelector(":scope > summary");
      const shut =
        getComputedStyle(element, "::details-content").contentVisibility || (element.open ? "" : "hidden");
      return [
        ...(summary ? [summary] : []),
        ...children.filter((child) => child !== summary && shut !== "hidden"),
      ];
    }
    if (!(element instanceof HTMLTableElement)) return children;
    /** @param {Node} child */
    const rank = (child) => ["CAPTION", "THEAD", "TFOOT"].indexOf(child.nodeName);
    return children.sort((a, b) => [2, 0, 1, 3][rank(a) + 1] - [2, 0, 1, 3][rank(b) + 1]);
  }

  /** @param {Element} element */
  function attributesOf(element) {
    const addresses = new Map();
    if (element instanceof HTMLAnchorElement && element.href) addresses.set("href", element.href);
    if (element instanceof HTMLImageElement) addresses.set("src", element.currentSrc || element.src);
    const names = new Set([...element.getAttributeNames(), ...addresses.keys()]);
    return [...names]
      .filter((name) => /^[\w-]+$/.test(name) && !/^(style|hidden|aria-hidden|srcdoc|value|on.*)$/.test(name))
      .map(
        (name) =>
          ` ${name}="${writer.escaped(addresses.get(name) ?? element.getAttribute(name)).replaceAll("\0", "")}"`,
      )
      .join("");
  }

  /**
   * Writes an element whose children are not what it shows, and reports whether it is one.
   * @type {(element: Element, style: CSSStyleDeclaration) => boolean}
   */
  function replaced(element, style) {
    const name = element.localName;
    const shown = style.visibility === "visible";
    if (/^(img|canvas|video|svg|i?frame|embed|object)$/.test(name) && shown) found.pictured = true;
    if (!found.worded && style.backgroundImage.includes("url(")) found.pictured = true;
    if (element instanceof SVGUseElement && shown) {
      const used = /** @type {Document} */ (element.getRootNode()).getElementById(
        element.href.baseVal.slice(1),
      );
      for (const copy of used?.localName === "text" ? [used] : (used?.querySelectorAll("text") ?? [])) {
        writer.edge(1);
        write(copy.textContent, style, () => []);
        writer.edge(1);
      }
    }
    if (name === "br") {
      if (writing()) writer.newline();
      return true;
    }
    if (element instanceof HTMLImageElement) {
      if (!markup || !shown) return true;
      const box = element.getBoundingClientRect();
      if (/^(data|blob):/.test(element.currentSrc || element.src))
        put(element.alt.replaceAll("\0", ""), () => [box]);
      else writer.put({ text: "\ufffc", boxes: () => [box] }, `<img${attributesOf(element)}>`);
      return true;
    }
    if (/^(i?frame|embed|object)$/.test(name)) {
      const held = frame(element);
      if (held) {
        found.frames.push({ ...held, under, named: include?.has(element) ?? false });
        writer.edge(1);
        writer.put({ text: `\0${held.index}\0` });
        writer.edge(1);
      }
      return name !== "object"; // its children show if it has failed
    }
    const lines = field(element, !untyped);
    if (lines && shown) {
      const box = element.getBoundingClientRect();
      writer.space();
      lines.forEach((line, i) => {
        if (i > 0 && writing()) writer.newline();
        put(line.replaceAll("\0", ""), () => [box]);
      });
      writer.space();
    }
    return lines !== null;
  }

  /** @type {Map<Element | null, number>} the last number of each list that has its own */
  const counts = new Map();
  /** @param {Element} item */
  function number(item) {
    const list = /** @type {HTMLOListElement} */ (item.parentElement);
    const step = list.reversed ? -1 : 1;
    const start = () =>
      list.reversed && !list.hasAttribute("start") ? list.querySelectorAll(":scope > li").length : list.start;
    const count = item.hasAttribute("value")
      ? /** @type {HTMLLIElement} */ (item).value
      : (counts.get(list) ?? start() - step) + step;
    counts.set(list, count);
    put(`${count}.`, () => []);
    writer.space();
  }

  /** @type {(element: Element, place: Place, row: {cells: number}) => void} */
  function visit(element, place, row) {
    const style = getComputedStyle(element);
    const { display } = style;
    const name = element.localName;
    if (display === "none" || display === "" || display.startsWith("table-column") || ignore?.has(element))
      return;
    if (name === "xslt-warning-banner") return; // Chrome's own
    const drawing = element instanceof SVGElement;
    if (drawing && /^(defs|symbol|clipPath|mask|pattern|marker|title|desc|metadata)$/.test(name)) return;

    const outside = under;
    const chosen = include?.get(element);
    if (chosen) under = [...under, ...chosen];
    const inline =
      /^(inline|contents|ruby|math)/.test(display) || (display === "block math" && name !== "math");
    const cell = display === "table-cell" && element !== root && !(chosen && outside.length === 0);
    const lines = inline || cell ? Number(Boolean(chosen) && outside.length === 0) : name === "p" ? 2 : 1;
    const script = /^(sup|sub)$/.test(name) || (inline && /^(super|sub)$/.test(style.verticalAlign));
    const edge = () => {
      writer.edge(lines);
      if (script) writer.cross("script");
      if (drawing || (display !== "inline" && display !== "contents")) writer.cross("box");
    };
    const as = markup ? tag(element, display, place) : { name: "", block: false, within: place };
    const columns = markup ? as.within.cell && !place.cell : cell;
    const begins = as.within.pre && !place.pre;

    edge();
    if (as.name) writer.open(`<${as.name}${attributesOf(element)}>`, as.block);
    if (columns && writing()) writer.cell(row.cells++ === 0);
    else if (cell) writer.space();
    if (begins) {
      writer.cell(true);
      writer.verbatim = true;
    }
    if (!replaced(element, style) && (style.contentVisibility !== "hidden" || display === "inline")) {
      const cells =
        cell || !(inline || display.startsWith("table")) || display === "table-row" ? { cells: 0 } : row;
      if (!drawing) generated(element, "::before");
      if (name === "li" && as.name === "div") number(element);
      for (const child of childrenOf(element)) {
        if (name === "mfrac" && child === element.lastElementChild) put("/", () => []);
        if (child instanceof Element) visit(child, as.within, cells);
        else if (child instanceof Text) text(child, style);
      }
      if (!drawing) generated(element, "::after");
    }
    if (begins) writer.verbatim = false;
    if (columns && vacant && writing() && writer.vacant()) writer.put({ text: vacant });
    if ((columns && writing()) || begins) writer.endCell();
    else if (cell) writer.space();
    // Even when empty, a cell keeps its place, and an icon's link its address.
    const kept =
      as.name &&
      (columns ||
        (style.visibility === "visible" &&
          (name === "hr" || (name === "a" && element.hasAttribute("href")))));
    if (as.name) writer.close(as.name === "hr" ? "" : `</${as.name}>`, as.block, Boolean(kept));
    edge();
    under = outside;
  }

  visit(root, { marked: false, grid: false, cell: false, pre: false }, { cells: 0 });
  found.text = writer.result();
  return found;
}
