import { advice } from "../advice.mjs";
import { path } from "../api.mjs";
import { h } from "../dom.mjs";
import { relative } from "../format.mjs";
import { Listing } from "../listing.mjs";
import { empty, heading, pill, table } from "../widgets.mjs";
import { failedPill, pillGroup, shortURL, statePill } from "../work.mjs";

/** @import { Page, Run, Watch } from "../types.mjs" */

export const runStates = {
  failed: "With failures",
  changed: "Changed",
  partial: "Partial",
  unchanged: "Unchanged",
  baseline: "Baseline",
};

const fields = [
  { name: "search", title: "Name, address or ID" },
  {
    name: "state",
    title: "State",
    choices: {
      ...runStates,
      pending: "Pending",
      new: "Not run yet",
      active: "On a schedule",
      paused: "Paused",
    },
  },
];

/** @param {Watch} watch */
export function nameOf(watch) {
  return watch.name ?? shortURL(watch.urls[0]);
}

/**
 * A run's outcome is that of one of its pages, so the failures of others are shown beside it.
 * @param {Run} run
 */
export function outcomePills({ outcome, failed, partial }) {
  if (outcome === "failed")
    return [failed > 1 ? failedPill(failed) : statePill(outcome), !!partial && pill("partial", "warn")];
  return [partial ? pill(`${outcome}, partial`, "warn") : statePill(outcome), failedPill(failed)];
}

/** @returns {Page} */
export function watchesPage() {
  /** @type {Listing<Watch>} */
  const listing = new Listing("watches", "watches", 100, fields);
  const onclick = () => location.assign("#/add-watch");
  return {
    title: "Watches",
    followQuery: () => listing.search.follow(),
    render({ now }) {
      const none = empty("You have no watches", "Add one, and hear when a page's text changes.");
      const watches = listing.read(now);
      return [
        heading("Watches", h("button.primary", { type: "button", onclick }, "Add a watch")),
        listing.search.element,
        listing.problem(),
        watches &&
          listing.card("Newest first", (rows) => watchesTable(rows, now), none, ["failed", "with failures"]),
      ];
    },
  };
}

/** @param {Watch} watch */
function watchCell(watch) {
  const { id, error } = watch;
  return h(
    "div",
    {},
    h("a.name.long", { href: path`#/watches/${id}`, title: nameOf(watch) }, nameOf(watch)),
    watch.name !== undefined && h("p.showing", {}, shortURL(watch.urls[0])),
    error && h("p.why", {}, advice(error.code, error.message)),
  );
}

/** @param {Watch} watch */
function lastRunCell({ lastRun, running }) {
  return pillGroup(
    ...(lastRun ? outcomePills(lastRun) : [!running && statePill("none yet")]),
    running && statePill(running.outcome),
  );
}

/**
 * @param {Watch[]} watches
 * @param {string} now
 */
function watchesTable(watches, now) {
  return table(watches, (watch) => watch.id, [
    { title: "Watch", cell: watchCell, style: "wide" },
    { title: "Pages", cell: (watch) => watch.urls.length, style: "number.optional" },
    { title: "Schedule", cell: (watch) => watch.schedule, style: "optional" },
    { title: "Last run", cell: lastRunCell },
    { title: "Last change", cell: (watch) => relative(watch.lastChangeAt, now), style: "number.optional" },
    {
      title: "Next run",
      cell: (watch) => (watch.paused ? "paused" : relative(watch.nextRunAt, now)),
      style: "number",
    },
  ]);
}
