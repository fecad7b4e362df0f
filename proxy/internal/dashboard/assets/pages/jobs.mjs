import { ask, perform } from "../actions.mjs";
import { getJSON, path } from "../api.mjs";
import { h } from "../dom.mjs";
import { between, bytes, moment, number, relative } from "../format.mjs";
import { Listing, pager, Remote } from "../remote.mjs";
import { button, card, empty, facts, heading, table } from "../widgets.mjs";
import { deliveriesCard, downloadButton, progressBar, shortURL, statePill, withProblem } from "../work.mjs";

/** @import { Delivery, Job, JobPage, Page } from "../types.mjs" */

const rows = 100;

/** @param {Job} job */
function nameOf({ url, format, progress }) {
  const first = url ? shortURL(url) : format === "script" ? "A script" : "Inline HTML";
  return progress.total > 1 ? `${first} and ${number(progress.total - 1)} more` : first;
}

/** @returns {Page} */
export function jobsPage() {
  /** @type {Listing<Job>} */
  const listing = new Listing("jobs", "jobs", rows);
  const none = empty("You have no jobs", "Send one with POST /jobs, or with browserpool job submit.");
  return {
    title: "Jobs",
    render({ now }) {
      const jobs = listing.read(now);
      return [
        heading("Jobs"),
        listing.remote.problem(),
        jobs && card("Newest first", [], jobs.length > 0 ? jobsTable(jobs, now) : none, listing.pager()),
      ];
    },
  };
}

/**
 * @param {Job[]} jobs
 * @param {string} now
 */
function jobsTable(jobs, now) {
  return table(jobs, (job) => job.id, [
    {
      title: "Job",
      cell: (job) => h("a.name", { href: path`#/jobs/${job.id}`, title: job.id }, nameOf(job)),
      style: "wide",
    },
    { title: "Format", cell: (job) => job.format, style: "optional" },
    { title: "State", cell: (job) => statePill(job.state) },
    { title: "Pages", cell: (job) => progressBar(job.progress), style: "optional" },
    { title: "Created", cell: (job) => relative(job.createdAt, now), style: "number" },
  ]);
}

/**
 * @param {string} id
 * @returns {Page}
 */
export function jobPage(id) {
  let offset = 0;
  /** @type {Remote<Job & {pages: JobPage[], notifications: Delivery[]}>} */
  const remote = new Remote(() => getJSON(path`jobs/${id}?offset=${offset}&limit=${rows}`));
  /** @param {number} by */
  const move = (by) => {
    offset += by;
  };
  return {
    title: "Job",
    render({ now }) {
      const job = remote.read(`${now} ${offset}`);
      if (!job) return [heading("Job"), remote.problem()];
      const action = job.endedAt
        ? button("Delete", () => remove(id))
        : button("Cancel job", () => cancel(id));
      return [
        heading(nameOf(job), statePill(job.state), action),
        remote.problem(),
        facts({
          ID: job.id,
          Format: job.format,
          Created: moment(job.createdAt),
          Waited: between(job.createdAt, job.startedAt ?? job.endedAt ?? now),
          Ran: job.startedAt && between(job.startedAt, job.endedAt ?? now),
          Expires: job.expiresAt && relative(job.expiresAt, now),
          Pages: progressBar(job.progress),
        }),
        card(
          "Pages",
          [h("span.count", {}, number(job.progress.total))],
          pagesTable(job),
          pager(
            offset > 0 && ["Previous", () => move(-rows)],
            offset + rows < job.progress.total && ["Next", () => move(rows)],
          ),
        ),
        deliveriesCard(job.notifications),
      ];
    },
  };
}

/** @param {Job & {pages: JobPage[]}} job */
function pagesTable(job) {
  /** @param {JobPage} page */
  const name = (page) => (page.url ? shortURL(page.url) : nameOf(job));
  return table(job.pages, (page) => `${page.index}`, [
    { title: "#", cell: (page) => page.index + 1, style: "place.optional" },
    { title: "Page", cell: (page) => withProblem(name(page), page.error?.message), style: "wide" },
    { title: "State", cell: (page) => statePill(page.state) },
    { title: "Status", cell: (page) => page.status ?? "–", style: "number.optional" },
    { title: "Attempts", cell: (page) => page.attempts, style: "number.optional" },
    { title: "Size", cell: (page) => bytes(page.bytes ?? 0), style: "number.optional" },
    {
      title: "Actions",
      cell: (page) => page.result && downloadButton(page.result, name(page)),
      style: "action",
    },
  ]);
}

/** @param {string} id */
async function cancel(id) {
  if (
    await ask(
      "Cancel this job?",
      "Its other pages are not loaded. The results that it has are kept.",
      "Stop it",
    )
  ) {
    await perform("POST", path`jobs/${id}/cancel`, "The job has stopped.");
  }
}

/** @param {string} id */
async function remove(id) {
  if (!(await ask("Delete this job?", "Its results are deleted with it.", "Delete job"))) return;
  location.hash = "#/jobs";
  await perform("DELETE", path`jobs/${id}`, "Deleted the job.");
}
