// Data that one page needs beside the fleet's state.
import { Refusal, reason } from "./api.mjs";
import { h } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { store } from "./store.mjs";
import { button } from "./widgets.mjs";

// What the server reads more records than this for is refreshed less often.
const cheapRecords = 2000;
const slowMilliseconds = 20_000;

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

  /**
   * Like `read`, but what is costly is not loaded with every state.
   * @param {string} now
   * @param {number} records how many the server reads for it
   */
  readPaced(now, records) {
    const fresh = Math.abs(Date.parse(now) - Date.parse(this.#version)) < slowMilliseconds;
    return records > cheapRecords && fresh ? this.value : this.read(now);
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
