import { ask, toast } from "../actions.mjs";
import { call, getJSON, path, reason } from "../api.mjs";
import { h } from "../dom.mjs";
import { between, bytes, moment, number, plain, plural, relative, sentence } from "../format.mjs";
import { Listing, pick } from "../listing.mjs";
import { Previews, reportedScreenshots, storedScreenshot } from "../previews.mjs";
import { pager, Remote } from "../remote.mjs";
import { Search } from "../search.mjs";
import { refresh } from "../store.mjs";
import { button, card, empty, facts, heading, pill, table } from "../widgets.mjs";
import {
  deleteShown,
  deliveriesCard,
  downloadButton,
  failedPill,
  pillGroup,
  progressBar,
  shortURL,
  statePill,
  withProblem,
} from "../work.mjs";

/** @import { Job, JobDetail, JobPage, Page } from "../types.mjs" */

const rows = 100;
// The screenshots that a job shows without being asked.
const openScreenshots = 5;

const jobFields = [
  { name: "search", title: "Name, address, label or ID" },
  {
    name: "state",
    title: "State",
    choices: {
      queued: "Queued",
      running: "Running",
      succeeded: "Done",
      with_failures: "With failures",
      partly_failed: "Partly failed",
      failed: "Failed",
      cancelled: "Cancelled",
    },
  },
];
const pageFields = [
  { name: "search", title: "Address or error" },
  {
    name: "state",
    title: "State",
    choices: { queued: "Queued", running: "Running", done: "Done", failed: "Failed", cancelled: "Cancelled" },
  },
];

/** @param {Job} job */
function nameOf({ id, name, url, format, progress }) {
  const first =
    plain(name) || (url ? shortURL(url) : format === "script" ? `Script ${id.slice(-6)}` : "Inline HTML");
  return progress.total > 1 ? `${first} and ${number(progress.total - 1)} more` : first;
}

/**
 * To the server, a job is done if any of its pages is.
 * @param {Job} job
 */
function jobPills({ state, progress: { failed } }) {
  if (state === "done" && failed > 0) return pill("partly failed", "bad");
  return pillGroup(statePill(state), state !== "failed" && failedPill(failed));
}

/** @returns {Page} */
export function jobsPage() {
  /** @type {Listing<Job>} */
  const listing = new Listing("jobs", "jobs", rows, jobFields);
  return {
    title: "Jobs",
    followQuery: () => listing.search.follow(),
    render({ now }) {
      const none = empty("You have no jobs", "Send one with POST /jobs, or with browserpool job submit.");
      const jobs = listing.read(now);
      return [
        heading("Jobs"),
        listing.search.element,
        listing.problem(),
        jobs &&
          listing.card("Newest first", (found) => jobsTable(found, now), none, [
            "with_failures",
            "with failures",
          ]),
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
    { title: "Job", cell: jobCell, style: "wide" },
    { title: "Format", cell: (job) => job.format, style: "optional" },
    { title: "State", cell: jobPills },
    { title: "Pages", cell: (job) => progressBar(job.progress), style: "optional" },
    { title: "Created", cell: (job) => relative(job.createdAt, now), style: "number" },
  ]);
}

/** @param {Job} job */
function jobCell(job) {
  const { id, name, url, labels = [] } = job;
  const about = [name && url && shortURL(url), ...labels].filter(Boolean).map(plain).join(" · ");
  return h(
    "div",
    {},
    h("a.name.long", { href: path`#/jobs/${id}`, title: id }, nameOf(job)),
    about !== "" && h("p.showing", { title: about }, about),
  );
}

/**
 * @param {string} id
 * @returns {Page}
 */
export function jobPage(id) {
  /** @type {Remote<JobDetail>} */
  let remote;
  /** @type {JobDetail | undefined} what is shown above the pages, while others are loaded */
  let job;
  let filter = new URLSearchParams();
  let offset = 0;
  let previews = new Previews();
  const reload = () => {
    remote = new Remote(() => getJSON(`${path`jobs/${id}?offset=${offset}&limit=${rows}`}&${filter}`));
  };
  const search = new Search(pageFields, (query) => {
    filter = pick(query, "search", "state");
    offset = Math.max(0, Number.parseInt(query.get("offset") ?? "", 10) || 0);
    previews = new Previews();
    reload();
  });
  const report = new Remote(() => reportedScreenshots(path`/jobs/${id}/result`));

  /** @param {JobDetail} found */
  function pagesCard(found) {
    const { total, failed } = found.progress;
    const { matching = total } = found;
    /** @param {number} to */
    const turnTo = (to) => search.go(search.address((query) => to > 0 && query.set("offset", `${to}`)));
    return card(
      "Pages",
      [
        h("span.count", {}, `${filter.size > 0 ? `${number(matching)} of ` : ""}${number(total)}`),
        failed > 0 &&
          total > 1 &&
          filter.get("state") !== "failed" &&
          h("a.more.alarm", { href: `${search.page}?state=failed` }, `Show the ${number(failed)} failed`),
      ],
      found.pages.length > 0 ? pagesTable(found, previews) : empty("No page matches"),
      pager(
        offset > 0 && ["Previous", () => turnTo(Math.min(offset, matching) - rows)],
        offset + rows < matching && ["Next", () => turnTo(offset + rows)],
      ),
    );
  }

  search.follow();
  return {
    title: "Job",
    followQuery: () => search.follow(),
    render({ now }) {
      const mistaken = search.show(remote.refusal);
      const found = mistaken
        ? undefined
        : remote.readPaced(now, filter.size > 0 ? (job?.progress.total ?? 0) : 0);
      job = remote.refusal?.status === 404 ? undefined : (found ?? job);
      const problem = !mistaken && remote.problem();
      if (!job) return [heading("Job"), mistaken && search.element, problem];
      const action = job.endedAt
        ? button("Delete", () => remove(id))
        : button("Cancel job", () => cancel(id, reload));
      const reported = job.format === "script" && job.pages[0]?.result;
      return [
        heading(nameOf(job), jobPills(job), action),
        problem,
        factsOf(job, now),
        (job.progress.total > 1 || filter.size > 0) && search.element,
        found && pagesCard(found),
        reported && (screenshotsCard(report.value ?? report.read(now), previews) || report.problem()),
        deliveriesCard(job.notifications),
      ];
    },
  };
}

/**
 * @param {Job} job
 * @param {string} now
 */
function factsOf(job, now) {
  return facts({
    ID: job.id,
    Format: job.format,
    Labels: job.labels?.map(plain).join(", "),
    Created: moment(job.createdAt),
    Waited: between(job.createdAt, job.startedAt ?? job.endedAt ?? now),
    Ran: job.startedAt && between(job.startedAt, job.endedAt ?? now),
    Expires: job.expiresAt && relative(job.expiresAt, now),
    Pages: progressBar(job.progress),
  });
}

/**
 * @param {JobDetail} job
 * @param {Previews} previews
 */
function pagesTable(job, previews) {
  /** @param {JobPage} page */
  const name = (page) => (page.url ? shortURL(page.url) : nameOf(job));
  /** @param {JobPage} page */
  const screenshot = ({ result }) =>
    job.format === "screenshot" && result ? storedScreenshot(result) : undefined;
  const first = job.pages.filter((page) => page.state !== "failed").slice(0, openScreenshots);
  /** @param {JobPage} page */
  const actions = (page) => {
    const preview = screenshot(page);
    return h(
      "div.row-actions",
      {},
      preview && previews.button(preview, name(page), first.includes(page)),
      page.result && downloadButton(page.result, name(page)),
    );
  };
  return table(
    job.pages,
    (page) => `${page.index}`,
    [
      { title: "#", cell: (page) => page.index + 1, style: "place.optional" },
      { title: "Page", cell: (page) => withProblem(name(page), problemOf(page)), style: "wide" },
      { title: "State", cell: pagePill },
      { title: "Status", cell: (page) => page.status ?? "–", style: "number.optional" },
      { title: "Attempts", cell: (page) => page.attempts, style: "number.optional" },
      { title: "Size", cell: (page) => bytes(page.bytes ?? 0), style: "number.optional" },
      { title: "Actions", cell: actions, style: "action" },
    ],
    undefined,
    (page) => previews.content(screenshot(page)),
  );
}

/**
 * A site's error page is a result, but not one to show in green.
 * @param {JobPage} page
 */
function pagePill({ state, status = 0, incomplete }) {
  return state === "done" && (status >= 400 || incomplete) ? pill(state, "warn") : statePill(state);
}

/** @param {JobPage} page */
function problemOf({ error, status = 0, incomplete, failedResources }) {
  const gaps = [
    status >= 400 && `the site answered ${status}`,
    incomplete && "a wait failed, so it may be incomplete",
    failedResources && `${plural(failedResources, "resource")} did not load`,
  ];
  return error?.message ?? (gaps.filter(Boolean).join("; ") || undefined);
}

/**
 * @param {Awaited<ReturnType<typeof reportedScreenshots>> | undefined} screenshots
 * @param {Previews} previews
 */
function screenshotsCard(screenshots, previews) {
  if (!screenshots?.length) return undefined;
  const entries = screenshots.map((one, index) => {
    const action = h("div.action", {}, previews.button(one, one.name, index < openScreenshots));
    const head = h("div.page-head", {}, h("strong", {}, plain(one.name)), action);
    return h("div.page", { "data-key": one.key }, head, previews.content(one));
  });
  return card("Screenshots", [h("span.count", {}, number(entries.length))], ...entries);
}

/**
 * @param {string} id
 * @param {() => void} reload
 */
async function cancel(id, reload) {
  const effect = "Its other pages are not loaded. The results that it has are kept.";
  if (!(await ask("Cancel this job?", effect, "Stop it"))) return;
  try {
    /** @type {Job} */
    const { state, progress } = await (await call("POST", path`jobs/${id}/cancel`)).json();
    const pages = `${number(progress.done)} of ${plural(progress.total, "page")} done${progress.failed ? `, ${number(progress.failed)} failed` : ""}`;
    if (state === "cancelled") toast(`The job has stopped, with ${pages}.`, "good");
    else toast(`The job had already ended, with ${pages}. Nothing was cancelled.`, "bad");
  } catch (error) {
    toast(sentence(reason(error)), "bad");
  }
  reload();
  await refresh();
}

/** @param {string} id */
async function remove(id) {
  if (await ask("Delete this job?", "Its results are deleted with it.", "Delete job"))
    await deleteShown(path`jobs/${id}`, "Deleted the job.", "#/jobs");
}
