import { h } from "../dom.mjs";
import { duration, moment, plain, relative } from "../format.mjs";
import {
  getRecords,
  historyAddress,
  labelLinks,
  lasted,
  nameOf,
  notKept,
  outcomePill,
  readRecords,
  recordAddress,
} from "../records.mjs";
import { pager, Remote } from "../remote.mjs";
import { SearchForm } from "../search.mjs";
import { store } from "../store.mjs";
import { card, empty, heading, table } from "../widgets.mjs";

/** @import { Page, RecordSummary, State } from "../types.mjs" */
/** @typedef {{records: RecordSummary[], next?: string}} Found */

const rows = 50;

/** @returns {Page} */
export function historyPage() {
  let query = new URLSearchParams();
  /** @type {Remote<Found>} */
  let remote;
  const form = new SearchForm(go);

  function followQuery() {
    query = new URLSearchParams(location.hash.match(/\?.*/)?.[0]);
    query.delete("token");
    const asked = new URLSearchParams(query);
    asked.set("limit", `${rows}`);
    remote = new Remote(() => getRecords(`records?${asked}`));
    form.fill(query);
  }

  /** @param {string} address */
  function go(address) {
    if (address !== location.hash) {
      location.hash = address;
      return;
    }
    followQuery();
    store.redraw();
  }

  /** @param {string} [after] */
  const turnTo = (after) => go(historyAddress(query, (next) => after && next.set("after", after)));

  followQuery();
  return {
    title: "History",
    followQuery,
    render(state) {
      const mistake = remote.refusal?.code === "bad_option" ? remote.failure : "";
      const found = readRecords(remote, state.now);
      const none = notKept(remote.refusal);
      if (none) return [heading("History"), none];
      const moves = pager(
        query.has("after") && ["Newest", () => turnTo()],
        found?.next !== undefined && ["Older", () => turnTo(found.next)],
      );
      return [
        heading("History"),
        form.element,
        !form.show(state.admin, mistake) && remote.problem(),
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
