// The lists of jobs, watches and runs, which the server searches, counts and gives a stretch at a time.
import { getJSON, Refusal } from "./api.mjs";
import { h } from "./dom.mjs";
import { number } from "./format.mjs";
import { pager, Remote } from "./remote.mjs";
import { Search } from "./search.mjs";
import { card, empty } from "./widgets.mjs";

/** @import { Counts } from "./types.mjs" */

/** @type {Map<string, string>} the address at which each list was last seen */
const lastSeen = new Map();

/** @param {string} page a list's address */
export function lastViewOf(page) {
  return lastSeen.get(page) ?? page;
}

/**
 * The parameters of an address that the server should see.
 * @param {URLSearchParams} query
 * @param {...string} names of each, the last value counts
 */
export function pick(query, ...names) {
  return new URLSearchParams(
    names.flatMap((name) =>
      query
        .getAll(name)
        .slice(-1)
        .filter(Boolean)
        .map((value) => [name, value]),
    ),
  );
}

/**
 * The address has an `after` for each stretch up to the one shown, so that Newer works from a link too.
 * @template Row
 */
export class Listing {
  /** @type {Remote<{rows: Row[], next?: string, cutShort?: boolean, counts?: Counts}>} */
  #remote;
  #asked = new URLSearchParams();

  /**
   * @param {string} route
   * @param {string} name of the list in the answer
   * @param {number} limit
   * @param {import("./search.mjs").Field[]} fields
   */
  constructor(route, name, limit, fields) {
    const open = () =>
      new Remote(async () => {
        const answer = await getCounted(`${route}?limit=${limit}&${this.#asked}`);
        return { ...answer, rows: answer[name] };
      });
    this.#remote = open();
    this.search = new Search(fields, (query) => {
      this.#asked = pick(query, "search", "state", "after");
      this.#remote = open();
      lastSeen.set(this.search.page, location.hash);
    });
    this.search.follow();
  }

  /** What the server is asked, which is empty for the top of the whole list. */
  get view() {
    return `${this.#asked}`;
  }

  /** @param {string} now */
  read(now) {
    const remote = this.#remote;
    if (this.search.show(remote.refusal)) return undefined;
    const counts = remote.value?.counts;
    const found = remote.readPaced(now, counts?.cutShort ? Infinity : (counts?.read ?? 0));
    this.search.count(counts);
    return found?.rows;
  }

  problem() {
    return !this.search.show(this.#remote.refusal) && this.#remote.problem();
  }

  /**
   * @param {string} title
   * @param {(rows: Row[]) => Element} draw
   * @param {Element} none for a list that is empty whatever the search
   * @param {[state: string, words: string]} alarm the state that must not go unseen on a later page
   * @param {import("./dom.mjs").Child} [top]
   */
  card(title, draw, none, [state, words], top) {
    const { rows, cutShort, counts } = this.#remote.value ?? {};
    const more = counts?.cutShort ? "+" : "";
    const narrowed = this.#asked.has("search") || this.#asked.has("state");
    const href = this.search.address((query) => query.set("state", state));
    const aside = counts && [
      h(
        "span.count",
        {},
        `${narrowed ? `${number(counts.matching)}${more} of ` : ""}${number(counts.total)}`,
      ),
      counts.states[state] > 0 &&
        this.#asked.get("state") !== state &&
        h("a.more.alarm", { href }, `${number(counts.states[state])}${more} ${words}`),
    ];
    return card(
      title,
      aside ?? [],
      top,
      counts?.cutShort && h("p.summary", {}, `The counts cover the newest ${number(counts.searched)}.`),
      rows && (rows.length > 0 ? draw(rows) : this.#nothing(narrowed, none)),
      cutShort && h("p.rest", {}, "The search stopped at its limit. Older goes on with it."),
      this.#pager(),
    );
  }

  /**
   * @param {boolean} narrowed
   * @param {Element} none
   */
  #nothing(narrowed, none) {
    if (this.#remote.value?.cutShort) return empty("Nothing matches so far");
    if (this.#asked.has("after")) return empty("There is nothing older");
    return narrowed ? empty("Nothing matches") : none;
  }

  #pager() {
    const { search } = this;
    const trail = search.query.getAll("after");
    const next = this.#remote.value?.next;
    /** @param {string[]} stops */
    const turnTo = (stops) =>
      search.go(
        search.address((query) => {
          for (const stop of stops) query.append("after", stop);
        }),
      );
    return pager(
      trail.length > 1 && ["Newest", () => turnTo([])],
      trail.length > 0 && ["Newer", () => turnTo(trail.slice(0, -1))],
      next !== undefined && ["Older", () => turnTo([...trail, next])],
    );
  }
}

/**
 * Behind a load balancer the node that answers may be older than this page, and neither count nor search.
 * @param {string} route
 */
async function getCounted(route) {
  try {
    return await getJSON(`${route}&count=true`);
  } catch (error) {
    if (error instanceof Refusal && error.message.includes('takes no parameter "count"'))
      return getJSON(route);
    throw error;
  }
}
