/**
 * Runs before a page's own scripts, and notes when each timer is first due. The
 * function that it leaves behind gives the milliseconds until each of them. Asked
 * for turns, it counts an interval's later ones too, and forgets nothing. A frame's
 * globals are out of easy reach, so there an event asks.
 */
export default function () {
  const key = Symbol.for("timers");
  if (key in window) return;
  const now = performance.now.bind(performance);
  /** @type {Map<number, number>} */
  const due = new Map();
  /** @type {Map<number, {began: number, period: number}>} */
  const intervals = new Map();
  const repeating = setInterval;
  let lost = false; // track, so that something may be due at any time
  let asked = 0;
  /** @type {ProxyHandler<typeof setTimeout>} */
  const start = {
    apply(native, self, args) {
      const id = Reflect.apply(native, self, args);
      if (due.size >= 1000) pending();
      const delay = Number(args[1]) || 0;
      if (due.size < 1000) due.set(id, now() + delay);
      // Chrome takes a delay that doesn't fit in 32 bits for another.
      lost ||= due.size >= 1000 || intervals.size >= 1000 || (native === repeating && delay >= 2 ** 31);
      if (native === repeating && !lost) intervals.set(id, { began: now(), period: Math.max(delay, 1) });
      return id;
    },
  };
  /** @type {ProxyHandler<typeof clearTimeout>} */
  const stop = {
    apply(native, self, args) {
      due.delete(args[0]);
      intervals.delete(args[0]);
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
  /** Those that have fallen due since the last call are among them. */
  function turns() {
    const from = asked;
    asked = now();
    const times = [...due.values()].filter((at) => at >= from);
    for (const { began, period } of intervals.values())
      times.push(began + Math.max(Math.ceil((from - began) / period), 1) * period);
    return lost ? [0] : times.map((at) => at - now());
  }
  /** A refresh tag that names a URL is a timer too, which starts at load. */
  function refresh() {
    const content = document.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content") ?? "";
    const seconds = /^\s*(\d+)[\d.]*\s*[;,]\s*\S/.exec(content)?.[1];
    const loaded = /** @type {PerformanceNavigationTiming | undefined} */ (
      performance.getEntriesByType("navigation")[0]
    )?.loadEventEnd;
    const left = Number(seconds) * 1000 - (loaded ? now() - loaded : 0);
    // One that is long overdue has led to a download, or nowhere.
    return left > -500 ? [left] : [];
  }
  Object.assign(window, {
    setTimeout: new Proxy(setTimeout, start),
    setInterval: new Proxy(setInterval, start),
    clearTimeout: new Proxy(clearTimeout, stop),
    clearInterval: new Proxy(clearInterval, stop),
  });
  Object.defineProperty(window, key, {
    /** @param {"turns" | "lose track"} [wish] */
    value(wish) {
      lost ||= wish === "lose track";
      return [...(wish ? turns() : pending()), ...refresh()];
    },
  });
  if (window === window.top) return;
  addEventListener("timers-due", (event) => {
    const within = /** @type {CustomEvent<number>} */ (event).detail;
    if ([...pending(), ...refresh()].some((left) => left <= within)) event.preventDefault();
  });
}
