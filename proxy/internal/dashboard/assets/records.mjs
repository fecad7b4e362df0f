// What the pages that show records share.
import { getJSON, path, Refusal } from "./api.mjs";
import { h } from "./dom.mjs";
import { between, duration, plain, sentence } from "./format.mjs";
import { searchAddress } from "./search.mjs";
import { empty, pill } from "./widgets.mjs";

/** @import { RecordSummary } from "./types.mjs" */

const off = "records_off";

/** @param {string} id */
export function recordAddress(id) {
  return path`#/history/${id}`;
}

/**
 * @param {URLSearchParams} search
 * @param {(query: URLSearchParams) => void} [change] what differs from that search, which then starts at its newest
 */
export function historyAddress(search, change) {
  return searchAddress("#/history", search, change);
}

/**
 * Like getJSON. Behind a load balancer the node that answers may be older than this page, and have no such route.
 * @param {string} route
 */
export async function getRecords(route) {
  /** @param {unknown} error */
  const isMissing = (error) => error instanceof Refusal && error.code === "not_found";
  try {
    return await getJSON(route);
  } catch (error) {
    if (!isMissing(error) || !(await getJSON("records?limit=1").then(() => false, isMissing))) throw error;
    throw new Refusal(404, "the node that answered is of a release that has none; upgrade it", off);
  }
}

/**
 * Like `remote.read`, but does not repeat what the node would refuse, and log, every time.
 * @template T
 * @param {import("./remote.mjs").Remote<T>} remote
 * @param {string} now
 */
export function readRecords(remote, now) {
  return [400, 403, 501].includes(remote.refusal?.status ?? 0) ? undefined : remote.read(now);
}

/** @param {Refusal | undefined} refusal */
export function notKept(refusal) {
  return refusal?.code === off && nothingCard("No records are kept here", sentence(refusal.message));
}

/**
 * @param {string} title
 * @param {string} hint
 */
export function nothingCard(title, hint) {
  return h("div.card.nothing", { "data-key": "nothing" }, empty(title, hint));
}

/**
 * Each label leads to History, where it narrows the search.
 * @param {string[]} [labels]
 * @param {URLSearchParams} [search]
 */
export function labelLinks(labels = [], search = new URLSearchParams()) {
  const links = labels.map((label) => {
    const href = historyAddress(search, (query) => query.has("label", label) || query.append("label", label));
    return h("a.label", { href, title: plain(label) }, plain(label));
  });
  return links.length > 0 && h("div.labels", {}, ...links);
}

/** @param {RecordSummary} record */
export function nameOf({ name, id }) {
  return plain(name) || id;
}

/** @param {RecordSummary} record */
export function outcomePill({ state, ending, failed }) {
  const text = state === "gave_up" ? "gave up" : (ending ?? state);
  return pill(text, failed ? "bad" : state === "running" ? "good" : "plain");
}

/**
 * How long the session had its browser, if it had one.
 * @param {RecordSummary} record
 * @param {string} now
 */
export function lasted({ startedAt, endedAt }, now) {
  if (!startedAt) return undefined;
  return endedAt ? duration((Date.parse(endedAt) - Date.parse(startedAt)) / 1000) : between(startedAt, now);
}
