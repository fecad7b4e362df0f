/**
 * @typedef {object} Job one area of storage to read or, with items, to write
 * @property {string} origin
 * @property {"localStorage" | "sessionStorage"} kind
 * @property {[string, string][]} [items]
 * @typedef {{items?: string, error?: string}} Outcome its items are JSON
 */

/**
 * Does jobs in a stub: those of its own origin itself, and each other in a frame. A frame's stub calls it with none.
 * @param {Job[]} [jobs]
 * @returns {Promise<Outcome[] | undefined>}
 */
export default async function carry(jobs) {
  const framesAtOnce = 8;
  const framePatience = 10_000;

  /** @type {(job: Job) => Outcome} */
  const here = ({ kind, items }) => {
    let storage;
    try {
      storage = window[kind];
    } catch {
      return items ? { error: "Chrome denies it storage" } : {};
    }
    if (!items) {
      // Not Object.entries, which leaves out a key such as "length".
      const keys = Array.from({ length: storage.length }, (_, i) => storage.key(i) ?? "");
      return { items: JSON.stringify(keys.map((key) => [key, storage.getItem(key) ?? ""])) };
    }
    try {
      for (const [key, value] of items) storage.setItem(key, value);
    } catch {
      return { error: "it is over Chrome's quota" };
    }
    return {};
  };

  if (!jobs) {
    if (parent !== window) addEventListener("message", ({ data }) => parent.postMessage(here(data), "*"));
    return;
  }

  /** @type {(job: Job) => Promise<Outcome>} */
  const inFrame = (job) =>
    new Promise((resolve) => {
      const frame = document.createElement("iframe");
      frame.src = `${job.origin}/.browserpool/${job.origin.split(":")[0]}`;
      frame.onload = () => frame.contentWindow?.postMessage(job, job.origin);
      /** @param {Outcome} outcome */
      const finish = (outcome) => {
        if (!job.items) frame.remove(); // one that has written stays, since its process may have yet to pass that on
        resolve(outcome);
      };
      addEventListener("message", ({ source, data }) => source === frame.contentWindow && finish(data));
      setTimeout(finish, framePatience, { error: "its frame did not open" });
      document.documentElement.append(frame);
    });

  if (document.readyState === "loading")
    await new Promise((parsed) => addEventListener("DOMContentLoaded", parsed));
  /** @type {Outcome[]} */
  const outcomes = [];
  for (let i = 0; i < jobs.length; i += framesAtOnce) {
    const some = jobs.slice(i, i + framesAtOnce);
    outcomes.push(
      ...(await Promise.all(some.map((job) => (job.origin === origin ? here(job) : inFrame(job))))),
    );
  }
  return outcomes;
}
