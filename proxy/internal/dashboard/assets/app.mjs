// The frame round the pages, and the way between them. A new page is a file in pages/ and a row in `routes`.
import { token } from "./api.mjs";
import { fixture, h, patch } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { historyPage } from "./pages/history.mjs";
import { jobPage, jobsPage } from "./pages/jobs.mjs";
import { nodesPage } from "./pages/nodes.mjs";
import { overviewPage } from "./pages/overview.mjs";
import { recordPage } from "./pages/record.mjs";
import { sessionPage } from "./pages/session.mjs";
import { sessionsPage } from "./pages/sessions.mjs";
import { signInForm } from "./pages/signin.mjs";
import { runPage, watchPage } from "./pages/watch.mjs";
import { watchesPage } from "./pages/watches.mjs";
import { addWatchPage, editWatchPage } from "./pages/watchform.mjs";
import { refresh, signOut, store } from "./store.mjs";

/** @import { Page } from "./types.mjs" */

/**
 * A route is #/SECTION, then one segment for each parameter of `open`. Those with a label are in the navigation,
 * and one that is `under` another section lights that one's label. A query after the route is its page's to read.
 * @type {{section: string, open: (...parameters: string[]) => Page, label?: string, under?: string, admin?: boolean}[]}
 */
const routes = [
  { section: "", open: overviewPage, label: "Overview" },
  { section: "sessions", open: sessionsPage, label: "Sessions" },
  { section: "sessions", open: sessionPage },
  { section: "history", open: historyPage, label: "History" },
  { section: "history", open: recordPage },
  { section: "jobs", open: jobsPage, label: "Jobs" },
  { section: "jobs", open: jobPage },
  { section: "watches", open: watchesPage, label: "Watches" },
  { section: "watches", open: watchPage },
  { section: "watches", open: runPage },
  { section: "add-watch", open: addWatchPage, under: "watches" },
  { section: "edit-watch", open: editWatchPage, under: "watches" },
  { section: "nodes", open: nodesPage, label: "Nodes", admin: true },
];

const themeKey = "browserpool.theme";
const main = fixture("main");

/** @type {{page: Page, section: string, address: string} | undefined} */
let current;

function addressOfPage() {
  return location.hash.split("?")[0];
}

function openPage() {
  const address = addressOfPage();
  const [section = "", ...parameters] = address.split("/").slice(1).filter(Boolean).map(decode);
  const route =
    routes.find((one) => one.section === section && one.open.length === parameters.length) ?? routes[0];
  return { page: route.open(...parameters), section: route.under ?? route.section, address };
}

/**
 * Unlike decodeURIComponent, this does not throw on a mistyped address.
 * @param {string} segment
 */
function decode(segment) {
  return new URLSearchParams(`s=${segment}`).get("s") ?? "";
}

function closePage() {
  current?.page.close?.();
  if (current) main.replaceChildren();
  current = undefined;
}

function draw() {
  const { state, needsToken, failure } = store;
  if (state) current ??= openPage();
  else closePage();
  document.title = current ? `${current.page.title} · browserpool` : "browserpool";
  patch(fixture("header"), header());
  const problems = needsToken
    ? []
    : [failure && `${sentence(failure)} Trying again.`, ...(state?.problems ?? [])];
  patch(
    fixture("#problems"),
    problems.filter(Boolean).map((text) => h("p", {}, sentence(text))),
  );
  main.classList.toggle("stale", Boolean(state && failure));
  if (state && current) patch(main, current.page.render(state));
  else patch(main, [needsToken && signInForm(failure)]);
}

function header() {
  const { state, failure } = store;
  const links = routes
    .filter(({ label, admin }) => label && (state?.admin || !admin))
    .map(({ section, label }) =>
      h("a", { href: `#/${section}`, "aria-current": section === current?.section && "page" }, label),
    );
  const logo = h("img", { src: new URL("logo.svg", import.meta.url).href, alt: "", width: 26, height: 26 });
  const halfMoon = h(
    "svg",
    { viewBox: "0 0 20 20" },
    h("circle", { cx: 10, cy: 10, r: 7 }),
    h("path", { d: "M10 3a7 7 0 0 1 0 14z" }),
  );
  const theme = "Switch between light and dark";
  return [
    h("a.brand", { href: "#/" }, logo, "browserpool"),
    state &&
      h("nav", {}, ...links, h("a", { href: "dashboard/docs", target: "_blank", rel: "noopener" }, "API")),
    h(
      "div.account",
      {},
      state && h(`span.pulse.${failure ? "bad" : "good"}`, {}, failure ? "Offline" : "Live"),
      h(
        "button.quiet.theme",
        { type: "button", "data-key": "theme", "aria-label": theme, title: theme, onclick: switchTheme },
        halfMoon,
      ),
      state &&
        token() !== "" &&
        h(
          "button.quiet",
          { type: "button", onclick: () => signOut() },
          "Sign out",
          h("span.tenant", {}, state.tenant),
        ),
    ),
  ];
}

// Choosing the system's own theme goes back to following it.
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(themeKey, localStorage.getItem(themeKey) === other ? "" : other);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(themeKey) ?? "";
}

window.addEventListener("hashchange", () => {
  const follow = current?.address === addressOfPage() && current.page.followQuery;
  if (follow) follow();
  else closePage();
  draw();
  if (!follow || !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  window.scrollTo(0, 0);
});
store.redraw = draw;
applyTheme();
draw();
refresh();
