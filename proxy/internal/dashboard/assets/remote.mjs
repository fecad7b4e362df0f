// Data that one page needs beside the fleet's state.
import { getJSON, Refusal, reason } from "./api.mjs";
import { h } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { store } from "./store.mjs";
import { button } from "./widgets.mjs";

/** @template T */
export class Remote {
  /** @type {T | undefined} */
  value;
  failure = "";
  /** @type {Refusal | undefined} the failure, if the server gave it */
  refusal;
  #version = "";
  #busy = false;
  #load;

  /** @param {() => Promise<T>} load */
  constructor(load) {
    this.#load = load;
  }

  /**
   * Returns the last value, and loads it again if version is new. The state's time keeps it as fresh as the state.
   * @param {string} version
   */
  read(version) {
    if (version !== this.#version && !this.#busy) this.#refresh(version);
    return this.value;
  }

  /** @param {string} version */
  async #refresh(version) {
    this.#version = version;
    this.#busy = true;
    try {
      this.value = await this.#load();
      this.failure = "";
      this.refusal = undefined;
    } catch (error) {
      this.refusal = error instanceof Refusal ? error : undefined;
      if (this.refusal?.status === 404) this.value = undefined;
      this.failure = reason(error);
    }
    this.#busy = false;
    store.redraw();
  }

  problem() {
    return this.failure !== "" && h("p.notice", { role: "alert" }, sentence(this.failure));
  }
}

/**
 * A list that the server gives a stretch at a time, newest first.
 * @template Row
 */
export class Listing {
  /** @type {string[]} where each stretch after the first begins, up to the one shown */
  #trail = [];
  /** @type {Remote<{rows: Row[], next?: string}>} */
  remote;

  /**
   * @param {string} route
   * @param {string} name of the list in the answer
   * @param {number} limit
   */
  constructor(route, name, limit) {
    this.remote = new Remote(async () => {
      const answer = await getJSON(`${route}?limit=${limit}&after=${this.#trail.at(-1) ?? ""}`);
      return { rows: answer[name], next: answer.next };
    });
  }

  /** @param {string} now */
  read(now) {
    return this.remote.read(`${now} ${this.#trail}`)?.rows;
  }

  pager() {
    const next = this.remote.value?.next;
    return pager(
      this.#trail.length > 0 && ["Newer", () => this.#trail.pop()],
      next !== undefined && ["Older", () => this.#trail.at(-1) === next || this.#trail.push(next)],
    );
  }
}

/** @param {...([string, () => unknown] | false)} moves */
export function pager(...moves) {
  const buttons = moves
    .filter((move) => move !== false)
    .map(([text, move]) =>
      button(text, () => {
        move();
        store.redraw();
      }),
    );
  return buttons.length > 0 && h("div.pager", { "data-key": "pager" }, ...buttons);
}
