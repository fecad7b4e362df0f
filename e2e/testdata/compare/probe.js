// Counts the ways in which a page, a frame or a worker can tell that its console is being read.
async function probeConsole(tell = () => {}) {
  const seen = {};
  const hit = (name, answer) => {
    seen[name] = (seen[name] ?? 0) + 1;
    tell(name);
    return answer;
  };
  const watched = (object, key, name, value) =>
    Object.defineProperty(object, key, { enumerable: true, get: () => hit(name, value) });
  const trapped = (name) =>
    new Proxy(
      {},
      new Proxy(
        {},
        {
          get:
            (_, trap) =>
            (...args) =>
              hit(`${name} ${trap}`, Reflect[trap](...args)),
        },
      ),
    );
  const speaking = (object, name) => Object.assign(object, { toString: () => hit(name, name) });

  Error.prepareStackTrace = (_, frames) => hit("prepareStackTrace", `${frames.length} frames`);
  for (const value of [
    new Error("plain"),
    ...["stack", "name", "message"].map((key) => watched(new Error("watched"), key, `error ${key}`, key)),
    Object.setPrototypeOf(new Error("trapped"), trapped("error's prototype")),
    trapped("proxy"),
    Object.create(trapped("prototype")),
    watched({}, "a", "getter", 1),
    watched({ length: 1 }, "splice", "splice", () => {}),
    watched({}, Symbol.toStringTag, "tag", "T"),
    speaking(() => {}, "function"),
    speaking(/a/, "regexp"),
    speaking(new Date(), "date"),
  ]) {
    console.log(value);
    console.table([value]);
  }
  setTimeout(() => {
    throw new Error("thrown");
  });
  setTimeout(() => Promise.reject(new Error("rejected")));
  await new Promise((resolve) => addEventListener("unhandledrejection", resolve));
  await new Promise((resolve) => setTimeout(resolve));
  const deep = (depth) => (depth ? deep(depth - 1) : new Error("deep").stack);
  return [
    deep(50),
    ...Object.entries(seen)
      .map((pair) => pair.join(": "))
      .sort(),
  ];
}

if (!self.document) probeConsole().then(postMessage);
