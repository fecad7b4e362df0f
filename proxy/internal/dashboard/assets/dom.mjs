// Builds elements, and updates them in place so that focus, scrolling and selection survive each refresh.
// A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

const svgTags = new Set(["svg", "path", "line", "rect", "circle"]);
const handlers = ["onclick", "oninput", "onsubmit", "onkeydown", "onblur", "onpointermove", "onpointerleave"];

/**
 * Makes an element from a tag with classes, such as "span.pill.good". Give `data-key` to siblings that come and go.
 * @param {string} selector
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) Reflect.set(element, name, value);
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : `${value}`);
  }
  element.append(...nodesOf(children));
  return element;
}

/** @type {WeakMap<Node, Element>} what each stand-in is for */
const originals = new WeakMap();

/**
 * A stand-in for an element that outlives renders, which `patch` puts in its place.
 * Giving the element itself to `h` would take it out of the document, and so lose its focus and scrolling.
 * @param {Element} element with a `data-key`
 */
export function kept(element) {
  const standIn = h("template");
  originals.set(standIn, element);
  return standIn;
}

/** @param {Child[]} children */
function nodesOf(children) {
  return children
    .filter((child) => child !== false && child !== undefined)
    .map((child) => (child instanceof Node ? child : new Text(`${child}`)));
}

/**
 * Makes the children of parent like those given. A child that is there already is left as it is.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const nodes = nodesOf(children).map((wanted) => {
    const original = originals.get(wanted);
    if (original) return original;
    const old = unused.get(identity(wanted))?.shift();
    if (old && old !== wanted) update(old, wanted);
    if (!old && wanted instanceof Element)
      for (const standIn of wanted.querySelectorAll("template"))
        standIn.replaceWith(originals.get(standIn) ?? standIn);
    return old ?? wanted;
  });
  for (const old of [...unused.values()].flat()) if (!nodes.includes(old)) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key")}` : node.nodeName;
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function update(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of handlers) Reflect.set(old, name, Reflect.get(wanted, name));
  patch(old, [...wanted.childNodes]);
}

/**
 * Returns an element that index.html has.
 * @param {string} selector
 */
export function fixture(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
