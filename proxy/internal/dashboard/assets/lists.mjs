// The cards of sessions, waiters and endings, which several pages show.
import { endSession } from "./actions.mjs";
import { path } from "./api.mjs";
import { h } from "./dom.mjs";
import { between, bytes, cpuTime, duration, number, plain, sentence } from "./format.mjs";
import { labelLinks, recordAddress } from "./records.mjs";
import { card, empty, pill, rowButton, table } from "./widgets.mjs";

/** @import { Ending, Session, SessionKey, State } from "./types.mjs" */
/** @typedef {{rows: number, filter?: string}} Extent */

const ordinaryEndings = ["client_left", "browser_closed", "page_closed", "deleted", "keep_alive_expired"];
const failedEndings = ["browser_gone", "node_lost", "lease_lost", "protocol_error", "internal_error"];

/** @param {SessionKey} session */
const keyOf = ({ tenant, name }) => `${tenant}/${name}`;

/** @param {Session} session */
export function statePill({ state, handoffUntil }) {
  if (handoffUntil) return pill("in handoff", "warn");
  return pill(state, state === "running" ? "good" : "warn");
}

/**
 * @param {State} state
 * @param {Extent} extent
 */
export function sessionsCard(state, extent) {
  const none = empty(
    "No sessions are running",
    "Connect a CDP client, and it appears here with a live view.",
  );
  return listCard("Running", state.sessions, extent, none, (rows) =>
    table(rows, keyOf, [
      { title: "Session", cell: sessionCell, style: "wide" },
      state.admin && { title: "Tenant", cell: (row) => row.tenant, style: "optional" },
      { title: "State", cell: statePill },
      { title: "Mode", cell: (row) => row.mode, style: "optional.extra" },
      { title: "Node", cell: (row) => row.node, style: "optional.extra" },
      { title: "Pages", cell: (row) => row.pages, style: "number.optional" },
      { title: "Memory", cell: (row) => bytes(row.memoryBytes ?? 0), style: "number" },
      {
        title: "CPU",
        cell: ({ cpuSeconds }) => (cpuSeconds === undefined ? "–" : cpuTime(cpuSeconds)),
        style: "number.optional",
      },
      { title: "Age", cell: (row) => between(row.startedAt, state.now), style: "number.optional" },
      { title: "Idle", cell: (row) => duration(Math.floor(row.idleSeconds)), style: "number.optional.extra" },
      { title: "Actions", cell: (row) => rowButton("End", row.name, () => endSession(row)), style: "action" },
    ]),
  );
}

/** @param {Session} session */
function sessionCell({ tenant, name, title, url, labels }) {
  const texts = [plain(title), plain(url)].filter(Boolean);
  return h(
    "div",
    {},
    h("a.name", { href: path`#/sessions/${tenant}/${name}`, title: name }, name),
    texts.length > 0 &&
      h("p.showing", { title: texts.join("\n") }, ...texts.map((text) => h("bdi", {}, text))),
    labelLinks(labels),
  );
}

/**
 * @param {State} state
 * @param {Extent} extent
 */
export function queueCard(state, extent) {
  const none = state.stale
    ? empty("The queue cannot be read", "The totals above are the last that Redis gave.")
    : empty("Nobody is waiting", "Clients queue here, in order, when every slot is taken.");
  return listCard("Queue", state.queue, extent, none, (rows) =>
    table(rows, keyOf, [
      { title: "#", cell: (row) => row.place, style: "place" },
      { title: "Session", cell: ({ name }) => h("span.name", { title: name }, name) },
      state.admin && { title: "Tenant", cell: (row) => row.tenant, style: "optional" },
      { title: "Mode", cell: (row) => row.mode, style: "optional" },
      { title: "Waited", cell: (row) => duration(Math.floor(row.waitSeconds)), style: "number" },
      { title: "Actions", cell: (row) => rowButton("End", row.name, () => endSession(row)), style: "action" },
    ]),
  );
}

/**
 * @param {State} state
 * @param {Extent} extent
 */
export function endingsCard(state, extent) {
  const none = empty("No session has ended yet", "Each one that does is listed here with the reason.");
  return listCard("Recent endings", state.endings, extent, none, (rows) =>
    table(
      rows,
      (row) => `${keyOf(row)}/${row.endedAt}`,
      [
        { title: "Session", cell: endingCell },
        state.admin && { title: "Tenant", cell: (row) => row.tenant, style: "optional" },
        { title: "Reason", cell: ({ reason }) => pill(reason, toneOf(reason)) },
        { title: "Cause", cell: (row) => sentence(row.detail), style: "prose.extra" },
        { title: "Lasted", cell: (row) => duration(row.lastedSeconds), style: "number.optional" },
        { title: "Ended", cell: (row) => `${between(row.endedAt, state.now)} ago`, style: "number" },
      ],
      ({ reason, detail }) => toneOf(reason) !== "plain" && sentence(detail),
    ),
  );
}

/** @param {Ending} ending */
function endingCell({ name, record }) {
  return h(record ? "a.name" : "span.name", { href: record && recordAddress(record), title: name }, name);
}

/** @param {string} reason */
function toneOf(reason) {
  if (ordinaryEndings.includes(reason)) return "plain";
  return failedEndings.includes(reason) ? "bad" : "warn";
}

/**
 * @template {SessionKey & {node?: string, reason?: string, title?: string, url?: string, labels?: string[]}} Row
 * @param {string} title
 * @param {Row[]} all
 * @param {Extent} extent
 * @param {Element} none
 * @param {(rows: Row[]) => Element} draw
 */
function listCard(title, all, { rows, filter }, none, draw) {
  const wanted = filter?.trim().toLowerCase() ?? "";
  const found = all.filter((row) =>
    [row.name, row.tenant, row.node, row.reason, row.title, row.url, ...(row.labels ?? [])]
      .join(" ")
      .toLowerCase()
      .includes(wanted),
  );
  const more =
    filter === undefined
      ? h("a.more", { href: "#/sessions" }, "View all")
      : h("span.more", {}, `The first ${rows} are shown. Filter to find others.`);
  const aside = [h("span.count", {}, number(found.length)), found.length > rows && more];
  if (found.length > 0) return card(title, aside, draw(found.slice(0, rows)));
  return card(title, aside, all.length > 0 ? empty("Nothing matches the filter") : none);
}
