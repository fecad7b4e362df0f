// The four charts. They share a span of time and a cursor, which the pointer or the arrow keys move.
import { h } from "./dom.mjs";
import { duration, number } from "./format.mjs";
import { historySeconds, stepSeconds, store } from "./store.mjs";

/** @import { Sample, State } from "./types.mjs" */

/**
 * @typedef {object} Series
 * @property {string} title
 * @property {string} style
 * @property {number[]} values one for each sample
 * @property {number} now
 * @property {string} note
 * @property {(value: number) => string} format
 */

const [width, height] = [600, 100];
const rateSteps = 5;

let span = 5 * 60;
/** @type {number | undefined} seconds before the newest sample */
let cursor;

export function spanPicker() {
  const buttons = [60, 5 * 60, historySeconds].map((seconds) => {
    const onclick = () => {
      span = seconds;
      store.redraw();
    };
    return h(
      "button",
      { type: "button", "aria-pressed": `${span === seconds}`, onclick },
      `${seconds / 60} min`,
    );
  });
  return h("div.segments", { role: "group", "aria-label": "Span of the charts" }, ...buttons);
}

/** @param {State} state */
export function charts(state) {
  const { samples, slots, withheld, pages, waiting, admin } = state;
  const besides = withheld
    ? `; ${number(withheld)} more out of service`
    : `, with ${number(pages.active)}/${number(pages.limit)} pages`;
  const rates = samples.map((_, i) => {
    const recent = samples.slice(Math.max(0, i + 1 - rateSteps), i + 1);
    return (60 * recent.reduce((sum, { arrivals }) => sum + arrivals, 0)) / (recent.length * stepSeconds);
  });
  /** @type {Series[]} */
  const all = [
    {
      title: "Sessions",
      style: "sessions",
      values: samples.map((sample) => sample.sessions),
      now: admin ? slots.active : state.sessions.length,
      note: admin
        ? `of ${number(slots.limit)}${besides}`
        : `fleet: ${number(slots.active)} of ${number(slots.limit)}`,
      format: number,
    },
    {
      title: "Queue depth",
      style: "queue",
      values: samples.map((sample) => sample.waiting),
      now: admin ? waiting.active : state.queue.length,
      note: admin ? `of ${number(waiting.limit)}` : `fleet: ${number(waiting.active)}`,
      format: number,
    },
    {
      title: "Wait time",
      style: "wait",
      values: samples.map((sample) => sample.waitSeconds),
      now: state.queue[0]?.waitSeconds ?? samples.at(-1)?.waitSeconds ?? 0,
      note: "the longest",
      format: duration,
    },
    {
      title: "Request rate",
      style: "rate",
      values: rates,
      now: rates.at(-1) ?? 0,
      note: "sessions a minute",
      format: number,
    },
  ];
  return h("div.charts", { "data-key": "charts" }, ...all.map((series) => chart(series, samples)));
}

/**
 * @param {Series} series
 * @param {Sample[]} samples
 */
function chart({ title, style, values, now, note, format }, samples) {
  const end = samples.at(-1)?.at ?? 0;
  const points = samples
    .map(({ at }, i) => ({ ago: end - at, value: values[i] }))
    .filter(({ ago }) => ago <= span);
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const x = (/** @type {number} */ ago) => (width * (1 - ago / span)).toFixed(1);
  const y = (/** @type {number} */ value) => (height * (1 - value / Math.max(peak, 1))).toFixed(1);
  const line = points.map(({ ago, value }, i) => `${i ? "L" : "M"}${x(ago)} ${y(value)}`).join("");
  const pointed = points.find(({ ago }) => ago === cursor);
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path.grid", { d: [0, height / 2, height].map((level) => `M0 ${level}H${width}`).join("") }),
    h("path.area", { d: line && `${line}V${height}H${x(points[0].ago)}Z` }),
    h("path.line", { d: line }),
    h("path.cursor", { d: pointed ? `M${x(pointed.ago)} 0V${height}` : "" }),
  );
  return h(
    `section.card.chart.${style}`,
    { "aria-label": title },
    h("h2", {}, title),
    h(
      "p.reading",
      {},
      h("strong", {}, format(pointed?.value ?? now)),
      h("span", {}, pointed ? `${duration(pointed.ago)} ago` : note),
    ),
    h(
      "div.plot",
      {
        tabindex: 0,
        role: "img",
        "aria-label": `${title} over ${span / 60} min, with a peak of ${format(peak)}`,
        onpointermove: pointAt,
        onkeydown: stepCursor,
        onpointerleave: () => moveCursor(undefined),
        onblur: () => moveCursor(undefined),
      },
      drawing,
    ),
    h("p.axis", {}, h("span", {}, `${span / 60} min ago`), h("span", {}, `peak ${format(peak)}`)),
  );
}

/** @param {PointerEvent} event */
function pointAt(event) {
  const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  moveCursor(Math.round((span * (box.right - event.clientX)) / box.width / stepSeconds) * stepSeconds);
}

/** @param {KeyboardEvent} event */
function stepCursor(event) {
  const direction = { ArrowLeft: 1, ArrowRight: -1 }[event.key];
  if (direction) moveCursor(Math.min(span, Math.max(0, (cursor ?? 0) + direction * stepSeconds)));
}

/** @param {number | undefined} ago */
function moveCursor(ago) {
  if (ago === cursor) return;
  cursor = ago;
  queueMicrotask(store.redraw); // a blur can come in the middle of a redraw
}
