// Runs before DevTools, and makes up for what its sandbox takes away. `browserpool inspect` needs no sandbox, and none of this.
if (window.origin === "null") {
  const given = new URLSearchParams(location.hash.slice(1));
  const socket = new URL(
    `../../join/devtools/page/${encodeURIComponent(given.get("page") ?? "")}`,
    location.href,
  );
  socket.protocol = socket.protocol.replace("http", "ws");
  socket.searchParams.set("token", given.get("link") ?? "");
  window.WebSocket = class extends WebSocket {
    constructor() {
      super(socket);
    }
  };

  // A worker's script must be of the page's own origin, which no file is.
  window.Worker = class extends Worker {
    /**
     * @param {string | URL} script
     * @param {WorkerOptions} [options]
     */
    constructor(script, options) {
      const source = `import ${JSON.stringify(new URL(script, location.href))};`;
      super(`data:text/javascript,${encodeURIComponent(source)}`, { ...options, type: "module" });
    }
  };

  // These throw when read. DevTools does without them if they are absent.
  for (const name of ["caches", "indexedDB"]) Reflect.deleteProperty(window, name);

  // Settings last for as long as the window.
  for (const name of ["localStorage", "sessionStorage"]) {
    /** @type {Record<string, string>} */
    const items = Object.create({
      /** @param {string} key */
      getItem: (key) => (Object.hasOwn(items, key) ? items[key] : null),
      /**
       * @param {string} key
       * @param {string} value
       */
      setItem: (key, value) => Reflect.set(items, key, String(value)),
      /** @param {string} key */
      removeItem: (key) => delete items[key],
      clear: () => Object.keys(items).map((key) => delete items[key]),
    });
    Object.defineProperty(window, name, { value: items });
  }
}
