/**
 * Frees the page from the height of its viewport, and from its page breaks, so that it can go on one tall sheet.
 * Between the steps the caller changes that height: what differs then depends on it, whichever sheet or script says so.
 * @param {"note" | "compare" | "hold" | "measure"} step compare in a tall viewport, and note and hold in the paper's
 * @returns {number} at measure, the height of the tallest fixed box, which adds nothing to the page's own
 */
export default function (step) {
  /**
   * A box is an element or its pseudo-element. values are those of properties, and held says which must stay so.
   * @typedef {{element: HTMLElement | SVGElement, pseudo: string, values: string[], height: string, held: Map<string, string>, follows: boolean}} Box
   */
  const world = /** @type {{boxes?: Box[], rules?: CSSStyleSheet, marks?: number}} */ (globalThis);
  const sides = ["top", "right", "bottom", "left"];
  const properties = [
    ...["height", "width"].flatMap((size) => [size, `min-${size}`, `max-${size}`]),
    ...sides.flatMap((side) => [side, `margin-${side}`, `padding-${side}`, `border-${side}-width`]),
    ...["font-size", "line-height", "flex-basis", "row-gap", "column-gap", "grid-template-rows", "grid-auto-rows"],
    ...["transform", "translate", "background-size"],
  ];
  if (!world.rules) {
    world.rules = new CSSStyleSheet();
    world.rules.replaceSync("@layer { *, ::before, ::after { transition: none !important } }");
  }
  const rules = world.rules;

  /** @type {(root: Document | ShadowRoot) => Generator<HTMLElement | SVGElement>} */
  function* elementsOf(root) {
    if (!root.adoptedStyleSheets.includes(rules)) root.adoptedStyleSheets.push(rules);
    for (const element of root.querySelectorAll("*")) {
      if (element instanceof HTMLElement || element instanceof SVGSVGElement) yield element;
      if (element.shadowRoot) yield* elementsOf(element.shadowRoot);
    }
  }
  /** @param {Pick<Box, "element" | "pseudo">} box */
  const styleOf = ({ element, pseudo }) => getComputedStyle(element, pseudo);
  /**
   * An element's map keeps auto and percentages as they are. A pseudo-element has only what layout made of them.
   * @param {Pick<Box, "element" | "pseudo">} box
   */
  const valuesOf = (box) => {
    const style = box.pseudo ? styleOf(box) : box.element.computedStyleMap();
    return properties.map((name) => `${"get" in style ? style.get(name) : style.getPropertyValue(name)}`);
  };
  /** @type {(box: Box) => void} */
  const apply = ({ element, pseudo, held }) => {
    if (held.size === 0) return;
    let { style } = element;
    if (pseudo) {
      world.marks = (world.marks ?? 0) + 1;
      const mark = `[data-held-${world.marks}]`;
      element.toggleAttribute(mark.slice(1, -1));
      const layer = /** @type {CSSLayerBlockRule} */ (rules.cssRules[0]);
      ({ style } = /** @type {CSSStyleRule} */ (layer.cssRules[layer.insertRule(`${mark}${pseudo} {}`)]));
    }
    for (const [name, value] of held) style.setProperty(name, value, "important");
  };
  /** @param {Element} element */
  const parentOf = (element) =>
    element.assignedSlot ?? element.parentElement ?? /** @type {ShadowRoot} */ (element.getRootNode()).host;

  if (step === "note") {
    /** @type {Box[]} */
    const boxes = [];
    for (const element of elementsOf(document)) {
      for (const pseudo of ["", "::before", "::after"]) {
        const style = styleOf({ element, pseudo });
        if (style.display === "none" || (pseudo && style.content === "none")) continue;
        const held = new Map();
        for (const name of ["break-before", "break-after"])
          if (/^(page|left|right|recto|verso)$/.test(style.getPropertyValue(name))) held.set(name, "auto");
        // A change of the page's name is a break too.
        if (style.page !== "auto" && !element.contains(document.body)) held.set("page", "auto");
        if (style.contentVisibility === "auto") held.set("content-visibility", "visible");
        boxes.push({ element, pseudo, values: [], height: "", held, follows: false });
      }
    }
    boxes.forEach(apply);
    for (const box of boxes) Object.assign(box, { values: valuesOf(box), height: styleOf(box).height, held: new Map() });
    world.boxes = boxes;
  }
  const boxes = world.boxes ?? [];

  if (step === "compare") {
    for (const box of boxes) {
      box.follows = styleOf(box).height !== box.height;
      valuesOf(box).forEach((now, i) => {
        const [name = "", value = ""] = [properties[i], box.values[i]];
        if (now !== value) box.held.set(name, value);
        else if (box.follows && /^(min-)?height$/.test(name) && /%|stretch|fill/.test(value)) box.held.set(name, box.height);
      });
    }
  }

  if (step === "hold") {
    // What scrolls in a box the size of the window is the page's content, so that box and those round it grow to show it.
    /** @type {Map<Element, number>} */
    const hidden = new Map();
    for (const box of boxes.toReversed()) {
      const { element, pseudo, follows, held, height } = box;
      if (pseudo || !follows) continue;
      const scrolls = /auto|scroll/.test(styleOf(box).overflowY) && element !== document.scrollingElement;
      const more = (scrolls ? element.scrollHeight - element.clientHeight : 0) + (hidden.get(element) ?? 0);
      if (more <= 0) continue;
      held.set("min-height", `calc(${height} + ${more}px)`);
      for (let outer = parentOf(element); outer; outer = parentOf(outer))
        hidden.set(outer, Math.max(hidden.get(outer) ?? 0, more));
    }
    boxes.forEach(apply);
  }

  if (step !== "measure") return 0;
  return boxes
    .filter((box) => !box.pseudo && styleOf(box).position === "fixed")
    .reduce((tallest, { element }) => Math.max(tallest, element.getBoundingClientRect().height), 0);
}
