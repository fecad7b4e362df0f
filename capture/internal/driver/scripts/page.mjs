import obstacle from "../../reader/scripts/obstacle.mjs";
import select from "../../reader/scripts/select.mjs";
import visible from "../../reader/scripts/visible.mjs";
import words from "../../reader/scripts/words.mjs";

/**
 * What a script's steps ask of a page. Selectors and text arrive as values.
 * @param {string} operation
 * @param {{value: string, values: string[], key: string, type: string, x: number, y: number,
 *   scroll: boolean, centre: boolean, anyway: boolean,
 *   limit: number, visible_only: boolean, properties: string[]}} params those that the operation uses
 * @param {string} selector of the elements that it is for, if any
 */
export default function (operation, params, selector) {
  const maxElementText = 10000;
  const maxControls = 1000;
  const controls = `a[href], button, input:not([type=hidden]), select, textarea, summary, [onclick],
    [contenteditable]:not([contenteditable=false]), [tabindex]:not([tabindex^="-"]), [role=button], [role=link],
    [role=checkbox], [role=radio], [role=switch], [role=tab], [role=menuitem], [role=option], [role=textbox], [role=combobox]`;
  const typedInputs = ["text", "search", "url", "tel", "email", "password", "number"];
  const pickedInputs = ["color", "date", "datetime-local", "month", "range", "time", "week"];

  const find = () => select(selector);
  /** @param {Element | undefined} element without the fields in it */
  const textOf = (element) =>
    element
      ? words(element, Infinity, new Set(element.querySelectorAll("input, select, textarea"))).text
      : "";
  /** @param {string} text */
  const squeeze = (text) => text.replace(/\s+/g, " ").trim();

  /**
   * Keeps the first characters of a text, and never half of one.
   * @param {string} text
   * @param {number} limit
   */
  const cut = (text, limit) => [...text.slice(0, 2 * limit)].slice(0, limit).join("");

  /** @param {Element} element */
  const isField = (element) =>
    element instanceof HTMLInputElement ||
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement;

  /** @param {Element} element */
  const controlOf = (element) => (element instanceof HTMLLabelElement && element.control) || element;

  /**
   * Passes the first visible match to act, once it is enabled.
   * @param {(element: HTMLElement) => object} act
   * @param {Element[]} matches
   */
  function whenReady(act, matches = find()) {
    const element = matches.find(visible);
    if (matches.length === 0) return { missing: true };
    if (!element) return { not: "hidden" };
    if (!params?.anyway && controlOf(element).matches(":disabled")) return { not: "disabled" };
    return act(/** @type {HTMLElement} */ (element));
  }

  /**
   * Returns the label of a checkbox or radio button that the page has shrunk or moved away to draw its own, or else the element.
   * @param {Element} element
   */
  function faceOf(element) {
    const isBox = element instanceof HTMLInputElement && /^(checkbox|radio)$/.test(element.type);
    if (!isBox || !element.checkVisibility()) return element;
    const { width, height, right, bottom } = element.getBoundingClientRect();
    if (width > 1 && height > 1 && right + scrollX > 0 && bottom + scrollY > 0) return element;
    return [...(element.labels ?? [])].find(visible) ?? element;
  }

  /**
   * Returns the middle of what shows of an element, or what is in the way.
   * @param {Element} element
   */
  function reach(element) {
    const box = [...element.getClientRects()].find((part) => part.width > 0 && part.height > 0);
    if (!box) return { not: "hidden" };
    const middle = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
    const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
    const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
    const links = element instanceof HTMLLabelElement ? [...element.querySelectorAll("a[href]")] : [];
    const x = [middle, box.left + 2, box.right - 2].find(
      (at) => !links.some((link) => link.contains(root.elementFromPoint(at, y))),
    );
    if (x === undefined) return { not: "covered by a link in it" };
    const not = obstacle(element, x, y);
    return not ? { not } : { x, y };
  }

  /**
   * Sets a value that is picked, not typed.
   * @param {HTMLInputElement | HTMLSelectElement} field
   * @param {string} value
   */
  function pick(field, value) {
    const before = field.value;
    field.value = value;
    if (field.value.toLowerCase() !== value.toLowerCase()) {
      field.value = before;
      return { never: `does not take that value; write it as an input of type ${field.type} stores it` };
    }
    announce(field);
    return { done: true };
  }

  /** @param {Element} field whose value has been changed */
  function announce(field) {
    for (const type of ["input", "change"])
      field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }

  /**
   * @param {HTMLSelectElement} field
   * @param {string} wanted a value, or else a label
   */
  function optionOf(field, wanted) {
    const options = [...field.options];
    return (
      options.find((o) => o.value === wanted) ?? options.find((o) => squeeze(o.label) === squeeze(wanted))
    );
  }

  /**
   * Returns a selector whose first match is the element.
   * @param {Element} element
   * @returns {string}
   */
  function selectorOf(element) {
    const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
    const tag = CSS.escape(element.localName);
    const [id, name] = [element.getAttribute("id"), element.getAttribute("name")];
    const candidates = [id && `#${CSS.escape(id)}`, name && `${tag}[name="${CSS.escape(name)}"]`];
    const unique = candidates.find((css) => css && root.querySelectorAll(css).length === 1);
    if (unique) return unique;
    const place = `${tag}:nth-child(${[...(element.parentNode?.children ?? [])].indexOf(element) + 1})`;
    if (element.parentElement) return `${selectorOf(element.parentElement)} > ${place}`;
    // The top of a shadow tree has no parent element, and neither has the document's.
    return root === document ? ":root" : `${place}:not(* > *)`;
  }

  /** @param {Element} element */
  function labelOf(element) {
    const attribute = (/** @type {string} */ name) => element.getAttribute(name);
    const isButton = element.matches("input:is([type=submit], [type=button], [type=reset])");
    const own = isField(element) ? textOf(element.labels?.[0]) : textOf(element);
    const others = [isButton && attribute("value"), ...["aria-label", "placeholder", "title"].map(attribute)];
    return cut(
      squeeze(own.replace(/\0\d+\0/g, "")) || others.find(Boolean) || element.querySelector("img")?.alt || "",
      200,
    );
  }

  function store() {
    try {
      return params.type === "session" ? sessionStorage : localStorage;
    } catch {
      throw new Error("this page has no storage; go to a site first");
    }
  }

  const fileInput = () =>
    find()
      .map(controlOf)
      .find((element) => element.matches("input[type=file]"));

  /** @type {Record<string, () => unknown>} */
  const operations = {
    info() {
      const page = document.scrollingElement ?? document.documentElement;
      return {
        url: location.href,
        title: document.title,
        ready_state: document.readyState,
        viewport: { width: innerWidth, height: innerHeight },
        document: { width: page?.scrollWidth, height: page?.scrollHeight },
        scroll: { x: scrollX, y: scrollY },
      };
    },
    elements() {
      const matches = find();
      const elements = matches.slice(0, params.limit).map((element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        const { text, frames } = words(element, Infinity);
        return {
          tag: element.localName,
          passage: { text: cut(text, 2 * maxElementText), frames },
          value: isField(element) ? element.value : undefined,
          attributes: Object.fromEntries([...element.attributes].map(({ name, value }) => [name, value])),
          bounding_box: { x, y, width, height },
          visible: visible(element),
        };
      });
      return { count: elements.length, total: matches.length, elements };
    },
    controls() {
      const matches = select(controls).filter((element) => !params.visible_only || visible(element));
      const elements = matches.slice(0, maxControls).map((element) => {
        const box = element.getBoundingClientRect();
        const [x, y, w, h] = [box.x + box.width / 2, box.y + box.height / 2, box.width, box.height].map(
          Math.round,
        );
        return {
          tag: element.localName,
          type: element instanceof HTMLInputElement ? element.type : undefined,
          text: labelOf(element),
          href: element instanceof HTMLAnchorElement ? cut(element.href, 2000) : undefined,
          selector: selectorOf(element),
          visible: visible(element),
          ...{ x, y, w, h },
        };
      });
      return { count: elements.length, total: matches.length, elements };
    },
    style() {
      const [element] = find();
      const style = element && getComputedStyle(element);
      return (
        style && Object.fromEntries(params.properties.map((name) => [name, style.getPropertyValue(name)]))
      );
    },

    aimMouse: () =>
      whenReady((element) => {
        const first = reach(element);
        if (!params.centre && !(first.not && params.scroll)) return first;
        element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
        return reach(element);
      }, find().map(faceOf)),
    hovered: () => document.elementFromPoint(params.x, params.y)?.matches(":is(:hover)") ?? false,
    choose: () =>
      whenReady((element) => {
        const field = controlOf(element);
        if (!(field instanceof HTMLSelectElement))
          return { never: "is not a <select>; click it, and then click the option" };
        if (!field.multiple && params.values.length !== 1) return { never: "takes one option; give one" };
        const options = params.values.map((wanted) => optionOf(field, wanted));
        const flawed = options.findIndex((option) => !option || option.matches(":disabled"));
        if (flawed >= 0)
          return { not: `without an enabled option ${JSON.stringify(cut(params.values[flawed], 100))}` };
        for (const option of field.options) option.selected = options.includes(option);
        const chosen = [...field.selectedOptions].map((option) => option.value);
        announce(field);
        return { chosen };
      }),
    aimFill: () =>
      whenReady((element) => {
        const field = controlOf(element);
        const { value } = params;
        if (field instanceof HTMLSelectElement) {
          const option = optionOf(field, value);
          return option ? pick(field, option.value) : { not: "without an option of that value or label" };
        }
        if (field.matches("[readonly]")) return { not: "read-only" };
        if (field instanceof HTMLInputElement && !typedInputs.includes(field.type)) {
          if (pickedInputs.includes(field.type)) return pick(field, value);
          return { never: `is an input of type ${field.type}; use click or upload_file` };
        }
        if (field.matches("input[type=number]") && Number.isNaN(Number(value))) {
          return { never: "takes only a number; write one such as 1234.5" };
        }
        if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
          field.focus();
          field.select();
          return {};
        }
        if (!element.isContentEditable)
          return { never: "is not a field; select an input, a textarea or a select" };
        element.focus();
        getSelection()?.selectAllChildren(element);
        return {};
      }),
    aimType: () =>
      whenReady((element) => {
        const field = /** @type {HTMLElement} */ (controlOf(element));
        const root = /** @type {Document | ShadowRoot} */ (field.getRootNode());
        if (field.contains(root.activeElement) && (window === top || document.hasFocus())) return {};
        field.focus();
        if (!field.contains(root.activeElement)) return { never: "cannot take the focus; select a field" };
        getSelection()?.modify("move", "forward", "documentboundary");
        return {};
      }),
    aimUpload() {
      if (find().length === 0) return { missing: true };
      return fileInput() ? {} : { never: "is not an input of type file; select that, even if it is hidden" };
    },
    fileInput,

    // Until the page has been drawn, Chrome does not know what a wheel would scroll.
    aimWheel: () =>
      new Promise((resolve) => {
        requestAnimationFrame(() =>
          requestAnimationFrame(() => resolve({ x: innerWidth / 2, y: innerHeight / 2 })),
        );
      }),
    // A wheel's scrolling goes on after Chrome has taken the event.
    scrollEnd: () =>
      new Promise((resolve) => {
        const listening = new AbortController();
        let [frames, quiet] = [0, 0];
        const restart = () => {
          quiet = 0;
        };
        addEventListener("scroll", restart, { capture: true, signal: listening.signal });
        requestAnimationFrame(function next() {
          if (++quiet < 5 && ++frames < 120) requestAnimationFrame(next);
          else resolve(listening.abort());
        });
      }),
    scrollScreen() {
      const before = scrollY;
      scrollBy({ top: innerHeight, behavior: "instant" });
      return scrollY > before;
    },

    getStorage() {
      const items = store();
      const keys = Array.from({ length: items.length }, (_, i) => items.key(i) ?? "");
      return Object.fromEntries(keys.map((key) => [key, items.getItem(key)]));
    },
    setStorage: () => store().setItem(params.key, params.value),
    clearStorage: () => store().clear(),
  };
  return operations[operation]();
}
