/**
 * Makes window[name] what Target.exposeDevToolsProtocol promises.
 * @param {string} name
 * @param {string} functionName of what Runtime.addBinding has added
 * @param {string} secret
 * @returns {(piece: string, last: boolean) => void} what takes the pieces of each message
 */
export default function expose(name, functionName, secret) {
  const call = Reflect.get(globalThis, functionName);
  if (!call) throw new Error("the page has gone to another document");
  Reflect.deleteProperty(globalThis, functionName);
  const binding = {
    /** @type {(message: string) => void} */
    onmessage: () => {},
    /** @param {string} message */
    send: (message) => call(secret + message),
  };
  Object.defineProperty(globalThis, name, {
    value: binding,
    configurable: true,
    enumerable: true,
    writable: true,
  });
  let pieces = "";
  return (piece, last) => {
    pieces += piece;
    if (!last) return;
    const message = pieces;
    pieces = "";
    try {
      binding.onmessage(message);
    } catch (error) {
      console.error(error);
    }
  };
}
