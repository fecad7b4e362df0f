import { toast } from "../actions.mjs";
import { correction } from "../advice.mjs";
import { call, path, Refusal, reason } from "../api.mjs";
import { h, patch } from "../dom.mjs";
import { plain, sentence } from "../format.mjs";
import { Remote } from "../remote.mjs";
import { Controls } from "../watchcontrols.mjs";
import { changesOf, fields, groups, textsOf } from "../watchfields.mjs";
import { Preview } from "../watchpreview.mjs";
import { button, heading } from "../widgets.mjs";

/** @import { Child } from "../dom.mjs" */
/** @import { Page } from "../types.mjs" */
/** @import { Definition, Texts } from "../watchfields.mjs" */
/** @typedef {{route: string, watch: Definition, etag: string}} Stored a watch as the server last gave it */

/** @returns {Page} */
export function addWatchPage() {
  const form = new Form();
  return {
    title: "Add a watch",
    render: () => [heading("Add a watch"), form.element],
    close: () => form.preview.close(),
  };
}

/**
 * @param {string} id
 * @returns {Page}
 */
export function editWatchPage(id) {
  const remote = new Remote(async () => new Form(await load(path`watches/${id}`)));
  return {
    title: "Edit a watch",
    render: ({ now }) => [
      heading("Edit a watch"),
      remote.problem(),
      (remote.value ?? remote.read(now))?.element,
    ],
    close: () => remote.value?.preview.close(),
  };
}

/**
 * @param {string} route
 * @returns {Promise<Stored>}
 */
async function load(route) {
  const response = await call("GET", route);
  return { route, watch: await response.json(), etag: response.headers.get("ETag") ?? "" };
}

// Unlike randomUUID, this works on a page that is served without TLS.
function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

class Form {
  #stored;
  /** @type {Texts} what the fields would hold if nothing had been typed. Only those that differ are sent. */
  #untouched;
  #controls;
  #key = newKey();
  #problem = h("div.unsaved", { role: "alert" });
  #submit;

  /** @param {Stored} [stored] the watch to edit */
  constructor(stored) {
    const fresh = { schedule: "daily", timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    this.#stored = stored;
    this.#controls = new Controls(textsOf(stored?.watch ?? fresh));
    this.#untouched = stored ? this.#controls.texts() : textsOf({});
    this.#submit = h("button.primary", { type: "submit" }, stored ? "Save" : "Add watch");
    this.preview = new Preview(this.#controls, () => this.#definition());
    const sets = Object.entries(groups).map(([title, some]) =>
      group(title, h("div", {}, ...some.map(({ name }) => this.#controls.element(name)))),
    );
    const cancel = button("Cancel", () => location.assign(`#/${stored?.route ?? "watches"}`));
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      this.#attempt(() => this.#save());
    };
    this.element = h(
      "form.card.watch-form",
      { novalidate: true, onsubmit, oninput: () => this.preview.refresh() },
      ...sets.toSpliced(2, 0, group("Preview", this.preview.element)),
      h("div.buttons", {}, this.#problem, cancel, this.#submit),
    );
  }

  #changes() {
    const typed = Object.entries(this.#controls.texts()).filter(
      ([name, text]) => text !== this.#untouched[name],
    );
    return changesOf(this.#stored?.watch ?? {}, Object.fromEntries(typed));
  }

  #definition() {
    return { ...this.#stored?.watch, ...this.#changes() };
  }

  /**
   * The button is not disabled meanwhile, which would take the keyboard from it.
   * @param {() => Promise<void>} save
   */
  async #attempt(save) {
    if (this.#submit.ariaDisabled) return;
    patch(this.#problem, []);
    if (!this.#controls.check()) return;
    this.#submit.ariaDisabled = "true";
    try {
      await save();
    } catch (error) {
      this.#explain(error);
    }
    this.#submit.ariaDisabled = null;
  }

  /** @returns {Promise<void>} */
  async #save(again = false) {
    const stored = this.#stored;
    const json = this.#changes();
    try {
      const response = await (stored
        ? call("PATCH", stored.route, { json, headers: { "If-Match": stored.etag } })
        : call("POST", "watches", { json, headers: { "Idempotency-Key": this.#key } }));
      const { id } = await response.json();
      toast("Saved the watch.", "good");
      if (this.element.isConnected) location.hash = path`#/watches/${id}`;
    } catch (error) {
      if (!stored || again || !(error instanceof Refusal && error.code === "watch_changed")) throw error;
      // The edit in between may be this form's own, whose answer was lost.
      if (!this.#catchUp(stored, await load(stored.route))) await this.#save(true);
    }
  }

  /**
   * Takes in what someone else has saved, and reports whether it had any to show. A single value that was changed here too is marked.
   * @param {Stored} old
   * @param {Stored} latest
   */
  #catchUp(old, latest) {
    const [before, theirs, mine] = [old.watch, latest.watch, this.#definition()].map(textsOf);
    const changed = fields.filter(({ name }) => theirs[name] !== before[name]);
    const news = changed.filter(({ name }) => theirs[name] !== mine[name]);
    for (const { name, kind, choices } of news) {
      const saved = theirs[name] ? `to “${plain(choices?.[theirs[name]] ?? theirs[name])}”` : "to be empty";
      if (mine[name] === before[name]) this.#controls.set(name, theirs[name]);
      else if (kind === "lines") this.#controls.set(name, mergeLines(before[name], mine[name], theirs[name]));
      else
        this.#controls.mark(
          name,
          `Someone else has changed this ${saved}. Save again to put yours in its place.`,
        );
    }
    for (const { name } of changed) this.#untouched[name] = theirs[name];
    this.#stored = latest;
    this.preview.refresh();
    if (news.length === 0) return false;
    const labels = new Intl.ListFormat("en-GB").format(news.map(({ label }) => `“${label}”`));
    this.#say(
      `Not saved: someone else has changed ${labels} since you opened this form. `,
      "It now has their changes, and all that you typed. Check it, and save again.",
    );
    this.#controls.showMark();
    return true;
  }

  /** @param {unknown} error */
  #explain(error) {
    if (this.#controls.refuse(error)) return;
    if (!(error instanceof Refusal)) {
      this.#say(sentence(reason(error)), ` It is safe to press “${this.#submit.textContent}” again.`);
    } else if (error.code === "idempotency_key_reused") {
      this.#offerEarlier(error.headers?.get("Location") ?? "");
    } else if (error.code === "watch_changed") {
      this.#say("Not saved: someone else is editing this watch just now. Save again to see their changes.");
    } else if (error.code === "not_found" && this.#stored) {
      this.#say("Not saved: someone has deleted this watch. To have it back, add it anew.");
    } else {
      this.#say(correction(error.message));
    }
  }

  /** @param {string} route of the watch that an earlier press made, though its answer was lost */
  #offerEarlier(route) {
    const update = async () => {
      this.#stored = await load(route);
      this.#untouched = textsOf(this.#stored.watch);
      this.#submit.textContent = "Save";
      await this.#save();
    };
    const add = () => {
      this.#key = newKey();
      return this.#save();
    };
    this.#say(
      "Your earlier try did add the watch, without what you have changed since.",
      h(
        "div.actions",
        {},
        button("Save the changes to it", () => this.#attempt(update)),
        button("Add a second watch", () => this.#attempt(add)),
      ),
    );
  }

  /** @param {...Child} words */
  #say(...words) {
    patch(this.#problem, words);
    this.#problem.scrollIntoView({ block: "nearest" });
  }
}

/**
 * Returns the lines that either has added, and those that both have kept.
 * @param {...string} texts the earlier one, and the two that were made of it
 */
function mergeLines(...texts) {
  const [before, mine, theirs] = texts.map((text) => text.split("\n").filter(Boolean));
  /** @param {string} line */
  const wanted = (line) => !before.includes(line) || (mine.includes(line) && theirs.includes(line));
  return [...new Set([...mine, ...theirs])].filter(wanted).join("\n");
}

/**
 * @param {string} title
 * @param {Element} body
 */
function group(title, body) {
  return h("div.fields", { role: "group", "aria-label": title }, h("h2", {}, title), body);
}
