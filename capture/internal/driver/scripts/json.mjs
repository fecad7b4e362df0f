/**
 * Calls a function, awaits a promise, and writes what comes of it as JSON.stringify would in an untouched page.
 *
 * It runs among the page's globals, and pages replace JSON.stringify and give every array a toJSON.
 * So ordinary values need only syntax and three built-in functions, which it tries first.
 * @this {unknown}
 * @param {number} maxDepth
 * @returns {Promise<string>}
 */
export default async function (maxDepth) {
  // biome-ignore lint/suspicious/noRedundantUseStrict: it is sent as a script, where this would be boxed
  "use strict";
  const outcome = await (typeof this === "function" ? this() : this);
  const isArray = /** @type {ArrayConstructor} */ ([].constructor).isArray;
  if (!isArray([]) || isArray({ length: 0 }) || "ab".charCodeAt(1) !== 98 || "abc".slice(1, 2) !== "b") {
    throw "the page has replaced the functions that reading a result needs; return a string";
  }
  const plain = /** @type {{toJSON?: unknown}} */ ({});
  const list = /** @type {{toJSON?: unknown}} */ ([]);
  const hex = "0123456789abcdef";
  /** @type {Record<number, string>} */
  const short = { 8: "\\b", 9: "\\t", 10: "\\n", 12: "\\f", 13: "\\r", 34: '\\"', 92: "\\\\" };
  /** @type {unknown[]} */
  const above = [];

  /** @param {string} text */
  function quote(text) {
    let out = '"';
    let from = 0;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code >> 10 === 0x36 && text.charCodeAt(i + 1) >> 10 === 0x37) {
        i++; // a whole surrogate pair
      } else if (code < 32 || code === 34 || code === 92 || code >> 11 === 0x1b) {
        out += text.slice(from, i);
        out +=
          short[code] ??
          `\\u${hex[code >> 12]}${hex[(code >> 8) & 15]}${hex[(code >> 4) & 15]}${hex[code & 15]}`;
        from = i + 1;
      }
    }
    return `${out}${text.slice(from)}"`;
  }

  /**
   * @param {any} value
   * @param {string} key
   * @returns {unknown} what stands for value in JSON
   */
  function unwrap(value, key) {
    const type = typeof value;
    if (value === null || (type !== "object" && type !== "function" && type !== "bigint")) return value;
    const toJSON = value.toJSON;
    if (typeof toJSON === "function" && toJSON !== plain.toJSON && toJSON !== list.toJSON)
      value = value.toJSON(key);
    if (typeof value !== "object" || !value?.valueOf || value.valueOf === plain.valueOf) return value;
    if (boxes(value, 0)) return +value;
    if (boxes(value, "")) return `${value}`;
    return boxes(value, true) || boxes(value, 0n) ? value.valueOf() : value;
  }

  /**
   * Unlike instanceof, it knows a box from another frame, and is not misled by a prototype.
   * @param {object} value
   * @param {any} primitive one of the type in question
   */
  function boxes(value, primitive) {
    try {
      return typeof primitive.valueOf.call(value) === typeof primitive;
    } catch {
      return false;
    }
  }

  /**
   * @param {any} value
   * @param {number} depth
   * @returns {string | undefined}
   */
  function write(value, depth) {
    if (typeof value === "string") return quote(value);
    if (typeof value === "number") return value - value === 0 ? `${value}` : "null";
    if (value === null || typeof value === "boolean" || typeof value === "bigint") return `${value}`;
    if (typeof value !== "object") return undefined;
    if (typeof value.rawJSON === "string" && /** @type {any} */ (JSON)?.isRawJSON?.(value))
      return value.rawJSON;
    if (depth === maxDepth) throw `the result is nested more than ${maxDepth} deep; return a simpler one`;
    for (let i = 0; i < depth; i++) {
      if (above[i] === value) throw "the result is circular; return a simpler one";
    }
    above[depth] = value;
    let out = "";
    if (isArray(value)) {
      for (let i = 0, length = value.length; i < length; i++) {
        out += `${i ? "," : ""}${write(unwrap(value[i], `${i}`), depth + 1) ?? "null"}`;
      }
      return `[${out}]`;
    }
    const own = { __proto__: null, ...value };
    for (const key in own) {
      const member = write(unwrap(own[key], key), depth + 1);
      if (member !== undefined) out += `${out && ","}${quote(key)}:${member}`;
    }
    return `{${out}}`;
  }

  return write(unwrap(outcome, ""), 0) ?? "null";
}
