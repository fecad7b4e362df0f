import { ask, perform } from "../actions.mjs";
import { advice } from "../advice.mjs";
import { getJSON, path } from "../api.mjs";
import { storedDiff } from "../diff.mjs";
import { h, kept } from "../dom.mjs";
import { moment, number, plural, relative } from "../format.mjs";
import { Listing } from "../listing.mjs";
import { Previews, storedScreenshot } from "../previews.mjs";
import { Remote } from "../remote.mjs";
import { searchAddress } from "../search.mjs";
import { button, card, empty, facts, heading, pill, rowButton } from "../widgets.mjs";
import {
  deleteShown,
  deliveriesCard,
  download,
  downloadButton,
  pillGroup,
  progressBar,
  statePill,
} from "../work.mjs";
import { nameOf, outcomePills, runStates } from "./watches.mjs";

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
  const history = new Listing(path`watches/${id}/runs`, "runs", 50, [
    { name: "state", title: "Runs", choices: runStates },
  ]);
  const { search } = history;
  /** @type {RunView | undefined} */
  let view;
  return {
    title: "Watch",
    followQuery() {
      const before = history.view;
      search.follow();
      // On a phone the history is below the run, and so not at the top of the page.
      if (history.view !== before)
        requestAnimationFrame(() => search.element.closest("section")?.scrollIntoView({ block: "nearest" }));
    },
    render({ now }) {
      const watch = remote.read(now);
      const ended = history.read(now);
      if (!watch) return [heading("Watch"), remote.problem()];
      const running =
        history.view || ended?.some((run) => run.id === watch.running?.id) ? undefined : watch.running;
      const shown = chosen || (ended && (worthOpening(ended) ?? running)?.id);
      if (shown && view?.id !== shown) view = new RunView(id, shown);
      /** @param {Run[]} runs */
      const draw = (runs) =>
        h(
          "ul.history",
          { "data-key": history.view },
          ...runs.map((run) => historyEntry(id, run, run.id === view?.id, search.query)),
        );
      const none = running
        ? draw([running])
        : empty("It has not run yet", "Its first run is the baseline for those that follow.");
      const past = history.card(
        "History",
        (runs) => draw(running ? [running, ...runs] : runs),
        none,
        ["failed", "with failures"],
        kept(search.element),
      );
      return [
        heading(nameOf(watch), watch.paused === true && pill("paused", "plain"), actions(watch)),
        remote.problem() || history.problem(),
        factsOf(watch, now),
        view
          ? h("div.watch", {}, h("div.run", { "data-key": view.id }, ...view.render(now, search.query)), past)
          : past,
      ];
    },
  };
}

/**
 * The newest run that has something to show, unless that is trouble which later runs have left behind.
 * @param {Run[]} runs newest first
 * @returns {Run | undefined}
 */
function worthOpening(runs) {
  /** @param {Run} run */
  const troubled = (run) => run.failed > 0 || Boolean(run.partial);
  const found = runs.find((run) => run.outcome !== "unchanged" || troubled(run));
  return found && !troubled(found) ? found : runs[0];
}

/** @param {Watch} watch */
function actions({ id, paused }) {
  const remove = async () => {
    if (!(await ask("Delete this watch?", "Its history and archives are deleted with it.", "Delete watch")))
      return;
    await deleteShown(path`watches/${id}`, "Deleted the watch.", "#/watches");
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
    Problem: watch.error && advice(watch.error.code, watch.error.message),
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
 * @param {URLSearchParams} query the history's own place stays as it is
 */
function historyEntry(watch, run, current, query) {
  const href = withPages(path`#/watches/${watch}/${run.id}`, query, "");
  const link = h(
    "a",
    { href, "aria-current": current && "true" },
    moment(run.endedAt ?? run.dueAt),
    pillGroup(...outcomePills(run)),
  );
  return h("li", { "data-key": run.id }, link);
}

/**
 * @param {string} page a run's address
 * @param {URLSearchParams} query
 * @param {string} outcome of the pages to show, or "" for all
 */
function withPages(page, query, outcome) {
  return searchAddress(page, query, (next) => {
    for (const stop of query.getAll("after")) next.append("after", stop);
    if (outcome) next.set("pages", outcome);
  });
}

class RunView {
  /** @type {Remote<RunDetail>} */
  #remote;
  #previews = new Previews();
  #address;

  /**
   * @param {string} watch
   * @param {string} id
   */
  constructor(watch, id) {
    this.id = id;
    this.#address = path`#/watches/${watch}/${id}`;
    this.#remote = new Remote(async () => {
      /** @type {RunDetail} */
      const run = await getJSON(path`watches/${watch}/runs/${id}`);
      run.pages.sort((a, b) => outcomes.indexOf(a.outcome) - outcomes.indexOf(b.outcome));
      return run;
    });
  }

  /**
   * @param {string} now
   * @param {URLSearchParams} query
   */
  render(now, query) {
    const run = this.#remote.read(now);
    if (!run) return [this.#remote.problem()];
    const body = run.endedAt
      ? this.#pages(run.pages, query)
      : [h("div.summary", {}, progressBar(run.progress))];
    const problem = run.error && h("p.problem", {}, advice(run.error.code, run.error.message));
    return [
      card(`Run of ${moment(run.endedAt ?? run.dueAt)}`, [pillGroup(...outcomePills(run))], problem, ...body),
      deliveriesCard(run.notifications),
    ];
  }

  /**
   * @param {RunPage[]} pages
   * @param {URLSearchParams} query
   */
  #pages(pages, query) {
    const groups = Map.groupBy(pages, (page) => page.outcome);
    const asked = query.get("pages") ?? "";
    const chosen = groups.has(asked) ? asked : "";
    const shown = groups.get(chosen) ?? pages;
    const choices = [/** @type {const} */ (["", pages]), ...groups].map(([outcome, { length }]) => {
      const onclick = () => location.assign(withPages(this.#address, query, outcome));
      return h(
        "button",
        { type: "button", "aria-pressed": `${outcome === chosen}`, onclick },
        `${number(length)} ${outcome || "in all"}`,
      );
    });
    return [
      groups.size > 1 && h("div.segments.outcomes", { "data-key": "outcomes" }, ...choices),
      ...shown.map((page, index) => this.#page(page, index < openDiffs, pages.length === 1)),
    ];
  }

  /**
   * @param {RunPage} page
   * @param {boolean} early its diff is open at first
   * @param {boolean} alone so is its screenshot
   */
  #page(page, early, alone) {
    const { url, earlier, error } = page;
    const image = page.screenshot ?? (page.archiveType?.startsWith("image/") ? page.archive : undefined);
    const screenshot = image ? storedScreenshot(image) : undefined;
    const diff = page.diff ? storedDiff(page.diff) : undefined;
    const counts = `${plural(page.removed ?? 0, "line")} removed, ${number(page.added ?? 0)} added`;
    return h(
      "div.page",
      { "data-key": url },
      h(
        "div.page-head",
        {},
        h("strong", {}, url),
        page.outcome === "changed" ? pill(counts, "warn") : statePill(page.outcome),
        h(
          "div.action",
          {},
          diff && this.#previews.button(diff, url, early),
          screenshot && this.#previews.button(screenshot, url, alone),
          earlier && rowButton("Earlier text", `of ${url}`, () => download(earlier)),
          page.archive && downloadButton(page.archive, url),
        ),
      ),
      ...notesOf(page).map((note) => h("p.problem", {}, note)),
      error && h("p.problem", {}, advice(error.code, error.message)),
      this.#previews.content(diff),
      this.#previews.content(screenshot),
    );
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
