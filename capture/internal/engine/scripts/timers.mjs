/**
 * Runs before a page's own scripts, and notes when each timer is first due. The
 * function that it leaves behind gives the milliseconds until each of them.
 */
export default function () {
  const key = Symbol.for("timers");
  if (window !== window.top || key in window) return;
  const now = performance.now.bind(performance);
  /** @type {Map<number, number>} */
  const due = new Map();
  /** @type {ProxyHandler<typeof setTimeout>} */
  const start = {
    apply(native, self, args) {
      const id = Reflect.apply(native, self, args);
      if (due.size >= 1000) pending();
      if (due.size < 1000) due.set(id, now() + (Number(args[1]) || 0));
      return id;
    },
  };
  /** @type {ProxyHandler<typeof clearTimeout>} */
  const stop = {
    apply(native, self, args) {
      due.delete(args[0]);
      return Reflect.apply(native, self, args);
    },
  };
  function pending() {
    /** @type {number[]} */
    const times = [];
    due.forEach((at, id) => {
      // One that is just due may not have run yet, so it is reported once more.
      if (at <= now()) due.delete(id);
      times.push(at - now());
    });
    return times;
  }
  Object.assign(window, {
    setTimeout: new Proxy(setTimeout, start),
    setInterval: new Proxy(setInterval, start),
    clearTimeout: new Proxy(clearTimeout, stop),
    clearInterval: new Proxy(clearInterval, stop),
  });
  Object.defineProperty(window, key, { value: pending });
}
