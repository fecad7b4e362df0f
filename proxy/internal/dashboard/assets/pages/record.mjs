import { ask, perform } from "../actions.mjs";
import { path } from "../api.mjs";
import { h, patch } from "../dom.mjs";
import { bytes, cpuTime, duration, moment, plain, plainLines, sentence } from "../format.mjs";
import { Player } from "../player.mjs";
import {
  getRecords,
  labelLinks,
  lasted,
  nameOf,
  nothingCard,
  notKept,
  outcomePill,
  readRecords,
} from "../records.mjs";
import { Remote } from "../remote.mjs";
import { Timeline } from "../timeline.mjs";
import { button, card, facts, heading, rowButton, table } from "../widgets.mjs";
import { download, getFile } from "../work.mjs";

/** @import { ConsoleEntry, Page, RecordFile, SessionRecord } from "../types.mjs" */

const consoleFile = "console.json";

/** @type {Record<string, string>} */
const contents = { [consoleFile]: "The console and page errors", "network.har": "Requests and responses" };

/**
 * @param {string} id
 * @returns {Page}
 */
export function recordPage(id) {
  /** @param {string} name */
  const addressOf = (name) => path`/records/${id}/files/${name}`;
  /** @type {Remote<SessionRecord>} */
  const remote = new Remote(() => getRecords(path`records/${id}`));
  /** @type {Remote<{entries: ConsoleEntry[], dropped?: number}>} */
  const log = new Remote(async () => (await getFile(addressOf(consoleFile))).json());
  const timeline = new Timeline((event) => player?.seek(event.at, event.page));
  /** @type {Player | undefined} */
  let player;
  // Moving these into a new parent at each refresh would lose their focus and scrolling.
  const replay = h("div.replay", { "data-key": "replay" });
  return {
    title: "Record",
    close: () => player?.close(),
    render({ now }) {
      const record = remote.value?.endedAt ? remote.value : readRecords(remote, now);
      if (!record) return [heading("Record"), notKept(remote.refusal) || missing(remote)];
      const videos = record.files.filter(isVideo);
      if (videos.length > 0)
        player ??= new Player(videos, addressOf, (at, page) => timeline.markAt(at, page));
      if (!log.value && record.files.some(({ name }) => name === consoleFile)) log.read(now);
      timeline.show(record, log.value, player !== undefined);
      patch(replay, [player?.element, timeline.element]);
      return [
        heading(nameOf(record), outcomePill(record), actionOf(record)),
        remote.problem(),
        labelLinks(record.labels),
        verdict(record),
        gaps(record),
        factsOf(record, now),
        log.failure !== "" &&
          h("p.verdict.bad", { role: "alert" }, `The console is missing: ${log.failure}.`),
        record.startedAt && replay,
        record.startedAt && filesCard(record, addressOf),
      ];
    },
  };
}

/** @param {RecordFile} file */
function isVideo({ type }) {
  return type.startsWith("video/");
}

/** @param {Remote<SessionRecord>} remote */
function missing(remote) {
  if (remote.refusal?.code !== "not_found") return remote.problem();
  return nothingCard("There is no such record", "It was deleted, has expired or is another tenant's.");
}

/** @param {SessionRecord} record */
function actionOf({ id, state, tenant, name }) {
  if (state !== "running") return button("Delete", () => remove(id));
  return h("a", { href: path`#/sessions/${tenant}/${name}` }, "Open the live view");
}

/** @param {SessionRecord} record */
function verdict({ state, failed, message, endedBy = "", timeline }) {
  const by = endedBy.replace(/^tenant:/, "tenant ");
  const how = {
    running: "",
    ended: `Ended${by && ` by the ${by}`}.`,
    refused: "Refused.",
    gave_up: "Gave up.",
  };
  const marked = timeline.find(({ kind }) => kind === "marked_failed");
  const sentences = [
    marked && `Its client marked it as failed${marked.text ? `: “${plain(marked.text)}”` : ""}.`,
    timeline.some(({ kind }) => kind === "crash") && "A page crashed.",
    how[state],
    message && sentence(plainLines(message)),
  ].filter(Boolean);
  return (
    sentences.length > 0 &&
    h(`p.verdict.${failed ? "bad" : "plain"}`, { "data-key": "verdict" }, sentences.join(" "))
  );
}

/** @param {SessionRecord} record */
function gaps({ gaps }) {
  const title = "This record is incomplete";
  return (
    gaps.length > 0 &&
    h(
      "section.verdict.warn",
      { "aria-label": title, "data-key": "gaps" },
      h("h2", {}, title),
      ...gaps.map((gap) => h("p", {}, plainLines(gap))),
    )
  );
}

/**
 * @param {SessionRecord} record
 * @param {string} now
 */
function factsOf(record, now) {
  const { peakMemoryBytes, cpuSeconds, userAgent } = record;
  // A browser elsewhere, whose record a relaying node kept, is never measured.
  const unmeasured = record.browser && (record.endedAt ? "Not measured" : "Not measured yet");
  return facts({
    Tenant: record.tenant,
    Client: plain(record.client),
    Node: record.node,
    "Relayed by": record.via,
    Browser: record.browser,
    Mode: plain(record.mode),
    Profile: plain(record.profile),
    Arrived: moment(record.arrivedAt),
    Waited: duration(record.waitedSeconds),
    Lasted: lasted(record, now),
    "Peak memory": peakMemoryBytes === undefined ? unmeasured : bytes(peakMemoryBytes),
    CPU: cpuSeconds === undefined ? unmeasured : cpuTime(cpuSeconds),
    Recording: record.recording?.replaceAll(",", ", "),
    "User agent": userAgent && h("span.line", { title: plain(userAgent) }, plain(userAgent)),
  });
}

/**
 * @param {SessionRecord} record
 * @param {(name: string) => string} addressOf
 */
function filesCard(record, addressOf) {
  if (record.files.length === 0) return card("Files", [], h("p.summary", {}, whyNoFiles(record)));
  return card(
    "Files",
    [],
    table(record.files, (file) => file.name, [
      { title: "File", cell: ({ name }) => h("span.name", {}, name) },
      {
        title: "Holds",
        cell: (file) => (isVideo(file) ? `The video of page ${file.page}` : contents[file.name]),
        style: "optional",
      },
      { title: "Size", cell: (file) => bytes(file.bytes), style: "number" },
      {
        title: "Actions",
        cell: ({ name }) => rowButton("Download", name, () => download(addressOf(name), name)),
        style: "action",
      },
    ]),
  );
}

/** @param {SessionRecord} record */
function whyNoFiles({ recording = "", state, failed }) {
  if (recording === "timeline")
    return "None were asked for. For the console, a HAR file and video, connect with record=logs,video.";
  if (state === "running" && recording) return "They are stored when the session ends.";
  if (recording.includes("on-failure") && !failed) return "None were kept, since the session did not fail.";
  return "There are none.";
}

/** @param {string} id */
async function remove(id) {
  if (!(await ask("Delete this record?", "Its timeline, logs and videos go with it.", "Delete record")))
    return;
  if (await perform("DELETE", path`records/${id}`, "Deleted the record.")) location.hash = "#/history";
}
