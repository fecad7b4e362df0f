import { h } from "../dom.mjs";
import { duration, moment, plain, relative } from "../format.mjs";
import {
  getRecords,
  labelLinks,
  lasted,
  nameOf,
  notKept,
  outcomePill,
  readRecords,
  recordAddress,
} from "../records.mjs";
import { pager, Remote } from "../remote.mjs";
import { Search } from "../search.mjs";
import { card, empty, heading, table } from "../widgets.mjs";

/** @import { Page, RecordSummary, State } from "../types.mjs" */
/** @typedef {{records: RecordSummary[], next?: string}} Found */

const rows = 50;

/** @type {import("../search.mjs").Field[]} */
const fields = [
  { name: "label", title: "Label", example: "build:812" },
  { name: "url", title: "Text in a URL", example: "/checkout" },
  { name: "name", title: "Session name" },
  { name: "tenant", title: "Tenant" },
  { name: "failed", title: "Outcome", choices: { true: "Failed", false: "Did not fail" } },
  {
    name: "state",
    title: "State",
    choices: { running: "Running", ended: "Ended", refused: "Refused", gave_up: "Gave up" },
  },
  { name: "ending", title: "Ending", example: "idle_timeout" },
  { name: "since", title: "Since", example: "10m, 2h or 7d" },
  { name: "until", title: "Until", example: "2026-01-31" },
];

/** @returns {Page} */
export function historyPage() {
  /** @type {Remote<Found>} */
  let remote;
  const search = new Search(fields, (query) => {
    const asked = new URLSearchParams(query);
    asked.set("limit", `${rows}`);
    remote = new Remote(() => getRecords(`records?${asked}`));
  });

  /** @param {string} [after] */
  const turnTo = (after) => search.go(search.address((next) => after && next.set("after", after)));

  search.follow();
  return {
    title: "History",
    followQuery: () => search.follow(),
    render(state) {
      const { query } = search;
      const found = readRecords(remote, state.now);
      const none = notKept(remote.refusal);
      if (none) return [heading("History"), none];
      const moves = pager(
        query.has("after") && ["Newest", () => turnTo()],
        found?.next !== undefined && ["Older", () => turnTo(found.next)],
      );
      return [
        heading("History"),
        search.element,
        !search.show(remote.refusal, state.admin) && remote.problem(),
        found && card("Newest first", [], results(found, query, state), moves),
      ];
    },
  };
}

/**
 * @param {Found} found
 * @param {URLSearchParams} query
 * @param {State} state
 */
function results({ records, next }, query, { admin, now }) {
  if (records.length === 0) {
    if (next) return empty("Nothing matches so far", "Older records have yet to be searched.");
    if (query.has("after")) return empty("There is nothing older");
    return query.size > 0
      ? empty("No record matches", "A label, a name and a tenant must match whole.")
      : empty("There are no records yet", "Each session leaves one, and so does a client that got none.");
  }
  return table(records, (row) => row.id, [
    { title: "Session", cell: (row) => recordCell(row, query), style: "wide" },
    admin && { title: "Tenant", cell: (row) => row.tenant, style: "optional" },
    { title: "Ending", cell: outcomePill, style: "optional" },
    { title: "Node", cell: (row) => row.node, style: "optional.extra" },
    { title: "Waited", cell: (row) => duration(row.waitedSeconds), style: "number.optional.extra" },
    { title: "Lasted", cell: (row) => lasted(row, now) ?? "–", style: "number.optional" },
    {
      title: "Arrived",
      cell: ({ arrivedAt }) => h("time", { title: moment(arrivedAt) }, relative(arrivedAt, now)),
      style: "number",
    },
  ]);
}

/**
 * @param {RecordSummary} record
 * @param {URLSearchParams} query
 */
function recordCell(record, query) {
  const url = plain(record.url);
  return h(
    "div.record",
    {},
    h("a.name", { href: recordAddress(record.id), title: nameOf(record) }, nameOf(record)),
    record.failed && h("span.failed", {}, "failed"),
    outcomePill(record),
    url && h("p.showing", { title: url }, h("bdi", {}, url)),
    labelLinks(record.labels, query),
  );
}
