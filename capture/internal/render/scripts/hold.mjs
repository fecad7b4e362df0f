/**
 * Frees the page from the height of its viewport, and from its page breaks, so that it can go on one tall sheet.
 * Between the steps the caller changes that height: what differs then depends on it, whichever sheet or script says so.
 * @param {"note" | "compare" | "hold" | "prop"} step note and hold in the paper's viewport, compare in a tall one, and prop in a short one
 */
export default function (step) {
  /**
   * A box is an element or its pseudo-element, as it is in the paper's viewport.
   * @typedef {object} Box
   * @property {HTMLElement | SVGElement} element
   * @property {string} pseudo
   * @property {string[]} values of the properties
   * @property {string} height as laid out
   * @property {string} top
   * @property {boolean} follows whether its height changes with the viewport's
   */
  const world = /** @type {{boxes?: Box[], rules?: CSSStyleSheet, marks?: number}} */ (globalThis);
  const sides = ["top", "right", "bottom", "left"];
  const properties = [
    ...["height", "width"].flatMap((size) => [size, `min-${size}`, `max-${size}`]),
    ...sides.flatMap((side) => [side, `margin-${side}`, `padding-${side}`, `border-${side}-width`]),
    ...[
      "font-size",
      "line-height",
      "flex-basis",
      "row-gap",
      "column-gap",
      "grid-template-rows",
      "grid-auto-rows",
    ],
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
  /** @type {(box: Pick<Box, "element" | "pseudo">, held: [string, string][]) => void} */
  const hold = ({ element, pseudo }, held) => {
    if (held.length === 0) return;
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

  /** @param {Element} element */
  const inSight = (element) => {
    const { left, right } = element.getBoundingClientRect();
    return (
      right > 0 &&
      left < innerWidth &&
      element.checkVisibility({ visibilityProperty: true, opacityProperty: true })
    );
  };
  /** @type {(box: Box) => [string, string][]} */
  const changed = (box) =>
    valuesOf(box).flatMap((now, i) =>
      now === box.values[i] ? [] : [[properties[i] ?? "", box.values[i] ?? ""]],
    );
  /**
   * Reads all of the boxes before it changes any, since each change costs a layout.
   * @type {<B extends Pick<Box, "element" | "pseudo">>(boxes: B[], read: (box: B) => [string, string][]) => void}
   */
  const holdAll = (boxes, read) => {
    for (const [box, held] of boxes.map((box) => /** @type {const} */ ([box, read(box)]))) hold(box, held);
  };

  if (step === "note") {
    const found = [...elementsOf(document)]
      .flatMap((element) => ["", "::before", "::after"].map((pseudo) => ({ element, pseudo })))
      .filter((box) => styleOf(box).display !== "none" && !(box.pseudo && styleOf(box).content === "none"));
    holdAll(found, (box) => {
      const style = styleOf(box);
      /** @type {[string, string][]} */
      const held = [];
      for (const name of ["break-before", "break-after"])
        if (/^(page|left|right|recto|verso)$/.test(style.getPropertyValue(name))) held.push([name, "auto"]);
      // A change of the page's name is a break too.
      if (style.page !== "auto" && !box.element.contains(document.body)) held.push(["page", "auto"]);
      if (style.contentVisibility === "auto") held.push(["content-visibility", "visible"]);
      return held;
    });
    world.boxes = found.map((box) => {
      const { height, top } = styleOf(box);
      return { ...box, values: valuesOf(box), height, top, follows: false };
    });
  }
  const boxes = world.boxes ?? [];
  const elements = boxes.filter((box) => !box.pseudo);

  if (step === "compare") {
    for (const box of elements) box.follows = styleOf(box).height !== box.height;
    holdAll(elements, changed);
    // What still differs is a share of the viewport. Holding the outermost box holds those inside it.
    for (const box of elements) {
      const style = styleOf(box);
      if (style.position === "absolute" && (style.top !== box.top || style.height !== box.height))
        hold(box, [
          ["top", box.top],
          [style.height === box.height ? "min-height" : "height", box.height],
          ["bottom", "auto"],
        ]);
      if (!box.follows || style.height === box.height) continue;
      const shares = ["height", "min-height", "max-height"].filter((name) =>
        /%|stretch|fill/.test(box.values[properties.indexOf(name)] ?? ""),
      );
      hold(
        box,
        shares.map((name) => [name, box.height]),
      );
    }
    holdAll(
      boxes.filter((box) => box.pseudo),
      changed,
    );
  }

  if (step === "hold") {
    // What scrolls in a box the size of the window is the page's content, so that box and those round it grow to show it.
    /** @type {Map<Element, number>} */
    const hidden = new Map();
    holdAll(elements.filter((box) => box.follows).reverse(), (box) => {
      const { element, height } = box;
      const scrolls =
        /auto|scroll/.test(styleOf(box).overflowY) &&
        element !== document.scrollingElement &&
        inSight(element);
      const more = (scrolls ? element.scrollHeight - element.clientHeight : 0) + (hidden.get(element) ?? 0);
      if (more <= 0) return [];
      for (let outer = parentOf(element); outer; outer = parentOf(outer))
        hidden.set(outer, Math.max(hidden.get(outer) ?? 0, more));
      return [["min-height", `calc(${height} + ${more}px)`]];
    });
  }

  if (step === "prop") {
    // A fixed box adds nothing to the page's height, and is cut off where the sheet ends.
    const fixed = elements.filter((box) => styleOf(box).position === "fixed" && inSight(box.element));
    const tallest = fixed.reduce(
      (most, { element }) => Math.max(most, element.getBoundingClientRect().height),
      0,
    );
    const root = document.documentElement;
    if (tallest > root.getBoundingClientRect().height)
      hold({ element: root, pseudo: "" }, [["min-height", `${tallest}px`]]);
  }
}
