import { path } from "../api.mjs";
import { h } from "../dom.mjs";
import { relative } from "../format.mjs";
import { Listing } from "../remote.mjs";
import { card, empty, heading, pill, table } from "../widgets.mjs";
import { shortURL, statePill } from "../work.mjs";

/** @import { Page, Run, Watch } from "../types.mjs" */

/** @param {Watch} watch */
export function nameOf(watch) {
  return watch.name ?? shortURL(watch.urls[0]);
}

/** @param {Run} [run] */
export function outcomePill(run) {
  return run?.partial ? pill(`${run.outcome}, partial`, "warn") : statePill(run?.outcome ?? "none yet");
}

/** @returns {Page} */
export function watchesPage() {
  /** @type {Listing<Watch>} */
  const listing = new Listing("watches", "watches", 100);
  const none = empty("You have no watches", "Add one, and hear when a page's text changes.");
  const onclick = () => location.assign("#/add-watch");
  return {
    title: "Watches",
    render({ now }) {
      const watches = listing.read(now);
      return [
        heading("Watches", h("button.primary", { type: "button", onclick }, "Add a watch")),
        listing.remote.problem(),
        watches &&
          card("Newest first", [], watches.length > 0 ? watchesTable(watches, now) : none, listing.pager()),
      ];
    },
  };
}

/**
 * @param {Watch[]} watches
 * @param {string} now
 */
function watchesTable(watches, now) {
  return table(watches, (watch) => watch.id, [
    {
      title: "Watch",
      cell: (watch) =>
        h("a.name", { href: path`#/watches/${watch.id}`, title: nameOf(watch) }, nameOf(watch)),
      style: "wide",
    },
    { title: "Pages", cell: (watch) => watch.urls.length, style: "number.optional" },
    { title: "Schedule", cell: (watch) => watch.schedule, style: "optional" },
    {
      title: "Last run",
      cell: (watch) => outcomePill(watch.running ?? watch.lastRun),
    },
    { title: "Last change", cell: (watch) => relative(watch.lastChangeAt, now), style: "number.optional" },
    {
      title: "Next run",
      cell: (watch) => (watch.paused ? "paused" : relative(watch.nextRunAt, now)),
      style: "number",
    },
  ]);
}
