// Turns a record's notes, its console and its ending into one list of events, in order.
import { plainLines } from "./format.mjs";

/** @import { ConsoleEntry, Note, SessionRecord } from "./types.mjs" */
/** @import { Tone } from "./widgets.mjs" */

/**
 * @typedef {object} TimelineEvent
 * @property {number} at milliseconds, on the server's clock
 * @property {string} kind
 * @property {Tone} tone
 * @property {string} text
 * @property {string} [where] a URL, if the text is not one
 * @property {string} [stack]
 * @property {number} [page]
 * @property {number} [repeats]
 * @property {boolean} [console]
 */

/** @type {Record<string, Tone>} by a note's kind or an entry's level */
const tones = {
  navigation: "good",
  crash: "bad",
  command_failed: "bad",
  command_refused: "bad",
  marked_failed: "bad",
  error: "bad",
  dialog: "warn",
  popup_closed: "warn",
  warning: "warn",
};

/**
 * @param {SessionRecord} record
 * @param {ConsoleEntry[]} entries
 * @returns {TimelineEvent[]}
 */
export function eventsOf({ timeline, endedAt, ending = "" }, entries) {
  const events = [...timeline.map(fromNote), ...entries.map(fromEntry)].sort((a, b) => a.at - b.at);
  return endedAt ? [...events, fromNote({ at: endedAt, kind: "ended", text: ending })] : events;
}

/**
 * @param {Note} note
 * @returns {TimelineEvent}
 */
function fromNote({ at, kind, page, url = "", method, text, repeats }) {
  const words = [method, text].filter(Boolean).join(": ");
  return {
    at: Date.parse(at),
    kind: kind.replaceAll("_", " "),
    tone: tones[kind] ?? "plain",
    text: plainLines(words || url),
    where: words && plainLines(url),
    page,
    repeats,
  };
}

/**
 * @param {ConsoleEntry} entry
 * @returns {TimelineEvent}
 */
function fromEntry({ at, page, level, source, text = "", url, line, stack = "", repeats }) {
  return {
    at: Date.parse(at),
    kind: source === "exception" ? source : level,
    tone: tones[level] ?? "plain",
    text: plainLines(text),
    where: url && plainLines(line ? `${url}:${line}` : url),
    stack: plainLines(stack),
    page,
    repeats,
    console: true,
  };
}
