/**
 * Returns the elements that match a selector: the document's own, and then those of its open shadow trees.
 * It takes CSS, XPath, Puppeteer's forms and the ref that bind.mjs was last given, and throws at anything else.
 * @param {string} selector
 * @param {(query: string) => Element[]} [named] finds elements by accessible name, which only Chrome can
 * @returns {Element[]}
 */
export default function (selector, named) {
  /** @typedef {Document | ShadowRoot | Element} Root */
  const world =
    /** @type {{named?: Map<string, Element[]>, bound?: {selector: string, element: Element}}} */ (
      globalThis
    );
  if (world.bound?.selector === selector) return world.bound.element.isConnected ? [world.bound.element] : [];
  /** @param {string} text */
  const squeeze = (text) => text.replace(/\s+/g, " ").trim();
  /** @param {Node} node */
  const shadowOf = (node) => (node instanceof Element ? node.shadowRoot : null);

  /** @type {(root: Root, css: string) => Element[]} */
  function deep(root, css) {
    const shadows = [root, ...root.querySelectorAll("*")].flatMap((host) => shadowOf(host) ?? []);
    return [...root.querySelectorAll(css)].concat(shadows.flatMap((shadow) => deep(shadow, css)));
  }

  /** @type {(root: Root, path: string) => Element[]} */
  function byPath(root, path) {
    const found = document.evaluate(path, root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, i) => found.snapshotItem(i))
      .map((node) =>
        node instanceof Attr ? node.ownerElement : node instanceof Text ? node.parentElement : node,
      )
      .filter((node) => node instanceof Element);
  }

  /**
   * Finds the innermost elements that hold a text.
   * @type {(root: Root, wanted: string) => Element[]}
   */
  function byText(root, wanted) {
    /** @type {Element[]} */
    const found = [];
    const words = squeeze(wanted);
    /** @type {(node: Node) => string} */
    const textOf = (node) => {
      if (node instanceof Text) return node.data;
      if (node instanceof Element && /^(head|script|style)$/.test(node.localName)) return "";
      const before = found.length;
      const text =
        node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement
          ? node.value
          : [...node.childNodes, ...(shadowOf(node)?.childNodes ?? [])].map(textOf).join("");
      if (found.length === before && node instanceof Element && squeeze(text).includes(words))
        found.push(node);
      return text;
    };
    textOf(root);
    return found;
  }

  /** @type {(root: Root, query: string) => Element[]} */
  function byName(root, query) {
    /** @type {(node: Node | null) => boolean} */
    const within = (node) =>
      node !== null && (node === root || within(node instanceof ShadowRoot ? node.host : node.parentNode));
    return (named?.(query) ?? world.named?.get(query) ?? []).filter(within);
  }

  /**
   * Goes on from an element as if the CSS had been written straight after it.
   * @type {(root: Root, css: string) => Element[]}
   */
  function onward(root, css) {
    const parent = root.parentNode;
    if (!parent) return [];
    const place = `:nth-child(${[...parent.childNodes].filter((node) => node instanceof Element).indexOf(/** @type {Element} */ (root)) + 1})`;
    const itself = parent instanceof Element ? `:scope > ${place}` : `${place}:not(* > *)`;
    return [...parent.querySelectorAll(itself + css)];
  }

  /** @type {Record<string, (root: Root, argument: string) => Element[]>} */
  const kinds = { css: deep, pierce: deep, xpath: byPath, text: byText, aria: byName };

  /**
   * Splits a selector into its choices, and each of those into CSS and what Puppeteer adds to it.
   * @returns {string[][]}
   */
  function parse() {
    const choices = [[""]];
    const token = /\\.|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|::-p-\w+\(|>>>>?|./gsy;
    // Bare text may have an apostrophe that nothing closes.
    const rest = /\s*(["'])(?:\\.|(?!\1)[^\\])*\1\s*\)|(?:\\.|\((?:[^()]|\([^()]*\))*\)|[^\\()])*\)/sy;
    let depth = 0;
    for (let match = token.exec(selector); match; match = token.exec(selector)) {
      const [word] = match;
      const steps = choices[choices.length - 1];
      if (depth === 0 && word === ",") choices.push([""]);
      else if (depth === 0 && word.startsWith(">>>")) steps.push(word, "");
      else if (depth === 0 && word.startsWith("::-p-")) {
        rest.lastIndex = token.lastIndex;
        const argument = rest.exec(selector)?.[0];
        if (!argument) throw new SyntaxError(`'${selector}' is not a valid selector: ${word} is not closed`);
        token.lastIndex = rest.lastIndex;
        steps.push(word + argument, "");
      } else {
        depth += Number(word === "(" || word === "[") - Number(word === ")" || word === "]");
        steps[steps.length - 1] += word;
      }
    }
    return choices;
  }

  /** @param {string[]} steps CSS at each even place */
  function follow(steps) {
    /** @type {Root[]} */
    let roots = [document];
    /** @type {(find: (root: Root) => Root[]) => void} */
    const advance = (find) => {
      roots = [...new Set(roots.flatMap(find))];
    };
    for (let i = 0; i < steps.length; i += 2) {
      const before = steps[i - 1] ?? "";
      const [, kind, written] = /^::-p-(\w+)\(\s*(.*?)\s*\)$/s.exec(before) ?? [];
      const css = steps[i].trimEnd().replace(/[>+~]$/, "$& *");
      if (kind) {
        if (!Object.hasOwn(kinds, kind)) throw new SyntaxError(`'::-p-${kind}' is not a valid selector`);
        const argument = written.replace(/^(["'])(.*)\1$/s, "$2").replace(/\\(.)/gs, "$1");
        if (roots.length === 0) kinds[kind](document.createElement("p"), argument); // to judge it all the same
        advance((root) => kinds[kind](root, argument));
        if (css) advance((root) => onward(root, css));
      } else if (before === ">>>>") {
        advance((root) => [shadowOf(root)].filter((shadow) => shadow !== null));
        if (css) advance((shadow) => [...shadow.querySelectorAll(css)]);
      } else if (css || steps.length === 1) advance((root) => deep(root, css));
    }
    return roots.filter((root) => root instanceof Element);
  }

  const [, kind, argument] = /^(css(?==)|xpath|text|pierce|aria)[=/](.*)$/s.exec(selector) ?? [];
  if (kind) return kinds[kind](document, argument);
  if (/^\(*\/(?!\*.*\*\/\s*\w)/.test(selector)) return byPath(document, selector);
  if (!/::-p-|>>>/.test(selector)) return deep(document, selector);
  return [...new Set(parse().flatMap(follow))];
}
