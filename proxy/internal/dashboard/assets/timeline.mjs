// A record's events, beside its video. The list is drawn when it changes, and not at each refresh of the page.
import { h, patch } from "./dom.mjs";
import { eventsOf } from "./events.mjs";
import { moment, number, plural } from "./format.mjs";
import { card, empty, pill } from "./widgets.mjs";

/** @import { TimelineEvent } from "./events.mjs" */
/** @import { ConsoleEntry, SessionRecord } from "./types.mjs" */

/** How many rows are in the document at once. */
const stretch = 300;

/** @type {Record<string, (event: TimelineEvent) => boolean>} */
const kinds = {
  All: () => true,
  Problems: ({ tone }) => tone === "bad" || tone === "warn",
  Session: (event) => !event.console,
  Console: (event) => event.console === true,
};

export class Timeline {
  #choose;
  /** @type {SessionRecord | undefined} */
  #record;
  /** @type {{entries: ConsoleEntry[], dropped?: number} | undefined} */
  #log;
  #seekable = false;
  /** @type {TimelineEvent[]} */
  #events = [];
  #severalPages = false;

  #kind = "All";
  #wanted = "";
  /** @type {TimelineEvent[]} those that pass the filter */
  #found = [];
  /** Which of those the document begins with. */
  #first = 0;
  /** @type {TimelineEvent | undefined} */
  #current;

  #count = h("span.count");
  #segments = h("div.segments");
  #list = h("ol.events", { onkeydown: (/** @type {KeyboardEvent} */ event) => this.#onKey(event) });
  #foot = h("div");
  element = card(
    "Timeline",
    [this.#count, this.#segments],
    h("input.sift", {
      type: "search",
      placeholder: "Filter events",
      "aria-label": "Filter events",
      oninput: (/** @type {InputEvent} */ event) =>
        this.#filter(this.#kind, /** @type {HTMLInputElement} */ (event.target).value),
    }),
    this.#list,
    this.#foot,
  );

  /** @param {(event: TimelineEvent) => void} choose is given an event that was clicked */
  constructor(choose) {
    this.#choose = choose;
  }

  /**
   * @param {SessionRecord} record
   * @param {{entries: ConsoleEntry[], dropped?: number} | undefined} log
   * @param {boolean} seekable whether there is a video to move
   */
  show(record, log, seekable) {
    if (record === this.#record && log === this.#log) return;
    [this.#record, this.#log, this.#seekable] = [record, log, seekable];
    this.#events = eventsOf(record, log?.entries ?? []);
    this.#severalPages = this.#events.some(({ page = 0 }) => page > 1);
    const old = this.#current;
    this.#current = old && this.#events.find(({ at, text }) => at === old.at && text === old.text);
    this.#find();
  }

  /**
   * Marks the last event that a page's video has passed.
   * @param {number} at
   * @param {number} [page]
   */
  markAt(at, page) {
    const index = this.#found.findLastIndex((event) => event.at <= at && (event.page ?? page) === page);
    if (this.#found[index] === this.#current) return;
    this.#current = this.#found[index];
    // Someone who is pointing at the list is reading it, or about to click.
    const follow = index >= 0 && !(this.#list.matches(":hover") && matchMedia("(hover)").matches);
    if (follow) this.#reveal(index);
    else this.#mark();
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  #filter(kind, text) {
    [this.#kind, this.#wanted, this.#first] = [kind, text.trim().toLowerCase(), 0];
    this.#find();
    this.#list.scrollTop = 0;
    if (this.#current && this.#found.includes(this.#current))
      this.#reveal(this.#found.indexOf(this.#current));
  }

  #find() {
    this.#found = this.#events
      .filter(kinds[this.#kind])
      .filter(({ kind, text, where = "" }) =>
        `${kind} ${text} ${where}`.toLowerCase().includes(this.#wanted),
      );
    if (this.#first >= this.#found.length) this.#first = 0;
    patch(this.#count, [number(this.#found.length)]);
    const offered = Object.keys(kinds).slice(0, this.#log ? undefined : 2);
    patch(
      this.#segments,
      offered.map((kind) =>
        h(
          "button",
          {
            type: "button",
            "aria-pressed": `${kind === this.#kind}`,
            onclick: () => this.#filter(kind, this.#wanted),
          },
          kind,
        ),
      ),
    );
    this.#draw();
  }

  #draw() {
    const [first, all] = [this.#first, this.#found.length];
    const shown = this.#found.slice(first, first + stretch);
    const keyed = new Map(this.#events.map((event, index) => [event, index]));
    const opened = [...this.#list.querySelectorAll("details[open]")];
    patch(
      this.#list,
      shown.map((event) => this.#row(event, keyed.get(event))),
    );
    for (const details of opened) details.setAttribute("open", "");
    this.#mark();
    /** @type {(text: string, to: number) => Element} */
    const turn = (text, to) =>
      h("button", { type: "button", disabled: to < 0 || to >= all, onclick: () => this.#turnTo(to) }, text);
    const dropped = this.#log?.dropped;
    patch(this.#foot, [
      all === 0 && empty(this.#events.length > 0 ? "No event matches" : "Nothing has happened yet"),
      all > stretch &&
        h(
          "div.pager",
          { "data-key": "pager" },
          h("span", {}, `${number(first + 1)} to ${number(first + shown.length)}`),
          turn("Earlier", first - stretch),
          turn("Later", first + stretch),
          turn("Last", first + stretch < all ? all - 1 : all),
        ),
      !!dropped && h("p.hint", {}, `The console lacks ${plural(dropped, "message")}, for want of room.`),
    ]);
  }

  /**
   * @param {TimelineEvent} event
   * @param {number} [key]
   */
  #row(event, key) {
    const { at, kind, tone, text, where, stack, page, repeats } = event;
    const time = clock(at - Date.parse(this.#record?.startedAt ?? ""));
    const onclick = (/** @type {MouseEvent} */ click) => {
      if (/** @type {Element} */ (click.target).closest("details")) return;
      this.#current = event;
      this.#mark();
      this.#choose(event);
    };
    const when = this.#seekable
      ? h("button.when", { type: "button", "aria-label": `Show ${kind} at ${time}` }, time)
      : h("span.when", {}, time);
    return h(
      "li",
      {
        "data-key": key,
        onclick: this.#seekable ? onclick : undefined,
        title: moment(new Date(at).toJSON()),
      },
      when,
      h(
        "div",
        {},
        pill(kind, tone),
        this.#severalPages && page !== undefined && h("small", {}, `page ${page}`),
        repeats !== undefined && h("small", {}, `${number(repeats + 1)} times`),
        h(event.console ? "bdi.code" : "bdi", {}, text),
        where && h("p", { title: where }, where),
        stack && h("details", {}, h("summary", {}, "Stack"), h("pre.code", {}, stack)),
      ),
    );
  }

  #mark() {
    for (const [i, row] of [...this.#list.children].entries()) {
      row.ariaCurrent = this.#found[this.#first + i] === this.#current ? "true" : null;
    }
  }

  /**
   * Puts the stretch that has an event in the document.
   * @param {number} index
   */
  #turnTo(index) {
    const first = index - (index % stretch);
    if (first === this.#first) return;
    this.#first = first;
    this.#draw();
    this.#list.scrollTop = 0;
  }

  /**
   * Scrolls the list alone: scrollIntoView would also take the window away from the video.
   * @param {number} index
   */
  #reveal(index) {
    this.#turnTo(index);
    this.#mark();
    const list = this.#list;
    const row = /** @type {HTMLElement} */ (list.children[index - this.#first]);
    const top = row.offsetTop - list.scrollTop;
    if (top < 0 || top + row.offsetHeight > list.clientHeight)
      list.scrollTop = row.offsetTop - list.clientHeight / 3;
    return row;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const row = [...this.#list.children].indexOf(
      /** @type {Element} */ (event.target).closest("li") ?? this.#list,
    );
    const index = this.#first + row + (step ?? 0);
    if (!step || row < 0 || !this.#found[index]) return;
    event.preventDefault();
    this.#reveal(index).querySelector("button")?.focus();
  }
}

/**
 * Time into the session, as in 1:07.3.
 * @param {number} milliseconds
 */
function clock(milliseconds) {
  const tenths = Math.max(0, Math.floor(milliseconds / 100));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
