import { ask, perform } from "../actions.mjs";
import { getJSON, path } from "../api.mjs";
import { sideBySide } from "../diff.mjs";
import { h } from "../dom.mjs";
import { moment, plural, relative, sentence } from "../format.mjs";
import { Listing, Remote } from "../remote.mjs";
import { store } from "../store.mjs";
import { button, card, empty, facts, heading, pill, rowButton } from "../widgets.mjs";
import { deliveriesCard, downloadButton, getFile, picture, progressBar, statePill } from "../work.mjs";
import { nameOf, outcomePill } from "./watches.mjs";

/** @import { Page, Run, RunDetail, RunPage, Watch } from "../types.mjs" */

// The diffs that a run shows without being asked.
const openDiffs = 10;
const outcomes = ["changed", "failed", "baseline", "unchanged"];
/** @type {Record<string, string>} */
const notifyWords = { change: "On a change", always: "On every run", never: "Never" };

/** @param {string} id */
export function watchPage(id) {
  return runPage(id, "");
}

/**
 * @param {string} id
 * @param {string} chosen a run, or "" for the last that has something to show
 * @returns {Page}
 */
export function runPage(id, chosen) {
  /** @type {Remote<Watch>} */
  const remote = new Remote(() => getJSON(path`watches/${id}`));
  /** @type {Listing<Run>} */
  const history = new Listing(path`watches/${id}/runs`, "runs", 50);
  /** @type {RunView | undefined} */
  let view;
  return {
    title: "Watch",
    render({ now }) {
      const watch = remote.read(now);
      const ended = history.read(now);
      if (!watch || !ended) return [heading("Watch"), remote.problem() || history.remote.problem()];
      const running = ended.some((run) => run.id === watch.running?.id) ? undefined : watch.running;
      const shown = chosen || (ended.find((run) => run.outcome !== "unchanged") ?? ended[0] ?? running)?.id;
      if (shown && view?.id !== shown) view = new RunView(id, shown);
      const runs = running ? [running, ...ended] : ended;
      const entries = runs.map((run) => historyEntry(id, run, run.id === shown));
      return [
        heading(nameOf(watch), watch.paused === true && pill("paused", "plain"), actions(watch)),
        remote.problem(),
        factsOf(watch, now),
        view
          ? h(
              "div.watch",
              {},
              h("div.run", { "data-key": view.id }, ...view.render(now)),
              card("History", [], h("ul.history", {}, ...entries), history.pager()),
            )
          : card(
              "History",
              [],
              empty("It has not run yet", "Its first run is the baseline for those that follow."),
            ),
      ];
    },
  };
}

/** @param {Watch} watch */
function actions({ id, paused }) {
  const remove = async () => {
    if (!(await ask("Delete this watch?", "Its history and archives are deleted with it.", "Delete watch")))
      return;
    location.hash = "#/watches";
    await perform("DELETE", path`watches/${id}`, "Deleted the watch.");
  };
  return h(
    "div.actions",
    {},
    button("Run now", () => perform("POST", path`watches/${id}/run`, "The run is queued.")),
    paused
      ? button("Resume", () =>
          perform("POST", path`watches/${id}/resume`, "The watch is on its schedule again."),
        )
      : button("Pause", () => perform("POST", path`watches/${id}/pause`, "The watch is paused.")),
    button("Edit", () => location.assign(path`#/edit-watch/${id}`)),
    button("Delete", remove),
  );
}

/**
 * @param {Watch} watch
 * @param {string} now
 */
function factsOf(watch, now) {
  const recipients = [...(watch.email ?? []), ...(watch.webhook ? ["a webhook"] : [])];
  return facts({
    Pages: watch.urls.length,
    Schedule: `${watch.schedule} (${watch.timezone})`,
    "Next run": watch.nextRunAt && relative(watch.nextRunAt, now),
    Problem: watch.error && sentence(watch.error.message),
    "Last change": watch.lastChangeAt && relative(watch.lastChangeAt, now),
    Archive: watch.format,
    Device: watch.device,
    Notifies: recipients.length > 0 ? notifyWords[watch.notify] : "Nobody",
    To: watch.notify !== "never" && recipients.join(", "),
  });
}

/**
 * @param {string} watch
 * @param {Run} run
 * @param {boolean} current
 */
function historyEntry(watch, run, current) {
  const link = { href: path`#/watches/${watch}/${run.id}`, "aria-current": current && "true" };
  return h("li", { "data-key": run.id }, h("a", link, moment(run.endedAt ?? run.dueAt), outcomePill(run)));
}

class RunView {
  /** @type {Remote<RunDetail>} */
  #remote;
  /** @type {Map<string, Remote<Element>>} the diffs and screenshots that are open, by address */
  #open = new Map();

  /**
   * @param {string} watch
   * @param {string} id
   */
  constructor(watch, id) {
    this.id = id;
    this.#remote = new Remote(async () => {
      /** @type {RunDetail} */
      const run = await getJSON(path`watches/${watch}/runs/${id}`);
      run.pages.sort((a, b) => outcomes.indexOf(a.outcome) - outcomes.indexOf(b.outcome));
      if (!this.#remote.value?.endedAt) this.#openFirst(run.pages);
      return run;
    });
  }

  /** @param {RunPage[]} pages */
  #openFirst(pages) {
    for (const { diff } of pages.slice(0, openDiffs)) if (diff) this.#toggle(diff, loadDiff);
    const only = pages.length === 1 && screenshotOf(pages[0]);
    if (only) this.#toggle(only, picture);
  }

  /**
   * @param {string} address
   * @param {(address: string) => Promise<Element>} load
   */
  #toggle(address, load) {
    if (!this.#open.delete(address)) this.#open.set(address, new Remote(() => load(address)));
  }

  /** @param {string} now */
  render(now) {
    const run = this.#remote.read(now);
    if (!run) return [this.#remote.problem()];
    const body = run.endedAt
      ? run.pages.map((page) => this.#page(page))
      : [h("div.summary", {}, progressBar(run.progress))];
    const problem = run.error && h("p.problem", {}, sentence(run.error.message));
    return [
      card(`Run of ${moment(run.endedAt ?? run.dueAt)}`, [outcomePill(run)], problem, ...body),
      deliveriesCard(run.notifications),
    ];
  }

  /** @param {RunPage} page */
  #page(page) {
    const screenshot = screenshotOf(page);
    const counts = `${plural(page.removed ?? 0, "line")} removed, ${page.added ?? 0} added`;
    return h(
      "div.page",
      { "data-key": page.url },
      h(
        "div.page-head",
        {},
        h("strong", {}, page.url),
        page.outcome === "changed" ? pill(counts, "warn") : statePill(page.outcome),
        h(
          "div.action",
          {},
          page.diff && this.#switch("diff", page, page.diff, loadDiff),
          screenshot && this.#switch("screenshot", page, screenshot, picture),
          page.archive && downloadButton(page.archive, page.url),
        ),
      ),
      ...notesOf(page).map((note) => h("p.problem", {}, note)),
      page.error && h("p.problem", {}, sentence(page.error.message)),
      ...[page.diff, screenshot].map((address) => {
        const file = this.#open.get(address ?? "");
        return file?.read("once") ?? file?.problem();
      }),
    );
  }

  /**
   * @param {string} what
   * @param {RunPage} page
   * @param {string} address
   * @param {(address: string) => Promise<Element>} load
   */
  #switch(what, page, address, load) {
    return rowButton(`${this.#open.has(address) ? "Hide" : "Show"} ${what}`, `of ${page.url}`, () => {
      this.#toggle(address, load);
      store.redraw();
    });
  }
}

/** @param {RunPage} page */
function notesOf({ unmatched = [], missing = [], incomplete, noDiff }) {
  return [
    ...unmatched.map((selector) => `No text matches ${selector}`),
    ...missing.map(({ url, reason }) => `${url} is missing, since ${reason}.`),
    ...(incomplete ? ["A wait failed, so the page may be incomplete."] : []),
    ...(noDiff ? [`There is no diff: ${noDiff}`] : []),
  ];
}

/** @param {RunPage} page */
function screenshotOf({ archive, archiveType }) {
  return archiveType?.startsWith("image/") ? archive : undefined;
}

/** @param {string} address */
async function loadDiff(address) {
  return sideBySide(await (await getFile(address)).text());
}
