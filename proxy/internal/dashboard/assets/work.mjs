// What the pages of jobs and of watches share.
import { perform, toast } from "./actions.mjs";
import { call, reason } from "./api.mjs";
import { h } from "./dom.mjs";
import { number, sentence } from "./format.mjs";
import { lastViewOf } from "./listing.mjs";
import { card, meter, pill, rowButton, table } from "./widgets.mjs";

/** @import { Delivery, Progress } from "./types.mjs" */

const fileSeconds = 600;

/** @type {Record<string, import("./widgets.mjs").Tone>} */
const tones = { done: "good", delivered: "good", running: "warn", changed: "warn", failed: "bad" };

/** @param {string} state of a job, a page, a run or a notification */
export function statePill(state) {
  return pill(state, tones[state] ?? "plain");
}

/** @param {...import("./dom.mjs").Child} pills */
export function pillGroup(...pills) {
  return h("span.pills", {}, ...pills);
}

/** @param {number} pages */
export function failedPill(pages) {
  return pages > 0 && pill(`${number(pages)} failed`, "bad");
}

/** @param {Progress} progress */
export function progressBar({ total, done, failed }) {
  const words = `${number(done)} of ${number(total)}${failed ? `, ${number(failed)} failed` : ""}`;
  return h(
    failed ? "div.progress.bad" : "div.progress",
    {},
    words,
    meter({ active: done + failed, limit: total }),
  );
}

/** @param {string} url */
export function shortURL(url) {
  return url.replace(/^https?:\/\//, "").replace(/\/$/, "");
}

/** @param {Delivery[]} deliveries */
export function deliveriesCard(deliveries) {
  if (deliveries.length === 0) return undefined;
  return card(
    "Notifications",
    [],
    table(deliveries, (row) => `${row.channel} ${row.to}`, [
      { title: "To", cell: (row) => withProblem(row.to, row.error), style: "wide" },
      { title: "By", cell: (row) => row.channel, style: "optional" },
      { title: "Attempts", cell: (row) => row.attempts, style: "number.optional" },
      { title: "State", cell: (row) => statePill(row.state) },
    ]),
  );
}

/**
 * @param {string} name
 * @param {string | undefined} problem
 */
export function withProblem(name, problem) {
  return h(
    "div",
    {},
    h("span.name.long", { title: name }, name),
    problem && h("p.why", {}, sentence(problem)),
  );
}

/** @param {string} address a path as the server gives it */
export function getFile(address) {
  return call("GET", address.slice(1), { seconds: fileSeconds });
}

/**
 * @param {string} address
 * @param {string} subject
 */
export function downloadButton(address, subject) {
  return rowButton("Download", subject, () => download(address));
}

/**
 * @param {string} address
 * @param {string} [ownName] in place of the one that the server gives
 */
export async function download(address, ownName) {
  try {
    const response = await getFile(address);
    const offered = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1];
    save(await response.blob(), ownName ?? offered ?? "result");
  } catch (error) {
    toast(sentence(reason(error)), "bad");
  }
}

/**
 * A blob has this page's origin, and none of an answer's headers. So it is given a type that no browser would show or run.
 * @param {Blob} content
 * @param {string} name
 */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  /** @type {HTMLElement} */ (h("a", { href, download: name })).click();
  setTimeout(() => URL.revokeObjectURL(href), fileSeconds * 1000);
}

/**
 * Deletes what the page shows, and then leaves for its list as that was last seen.
 * @param {string} route
 * @param {string} success
 * @param {string} list its address
 */
export async function deleteShown(route, success, list) {
  const here = location.hash;
  if ((await perform("DELETE", route, success)) && location.hash === here) location.replace(lastViewOf(list));
}
