/** Runs before a page's own scripts, and notes the types of the events that they send to the document or the window. */
export default function () {
  /** @type {Set<string>} */
  const types = new Set();
  EventTarget.prototype.dispatchEvent = new Proxy(EventTarget.prototype.dispatchEvent, {
    apply(native, self, args) {
      const result = Reflect.apply(native, self, args);
      if (types.size < 1000 && (!self || self === window || self.isConnected)) types.add(args[0].type);
      return result;
    },
  });
  Object.defineProperty(window, Symbol.for("events"), { value: types });
}
