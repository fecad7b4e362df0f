// The page behind a handoff's link. The link's fragment is its secret, which travels only in headers.
import { fixture, h, patch } from "./dom.mjs";
import { duration } from "./format.mjs";
import { LiveView, openWithSecret } from "./live.mjs";

const retryMilliseconds = 1000;
const gone = 410;
// Mail and chat programs add punctuation to the end of a link.
const secret = /^#(\w*)/.exec(location.hash)?.[1] ?? "";

/** @type {Record<string, [string, string] | undefined>} by the way in which the handoff ended */
const farewells = {
  handed_back: ["Handed back", "Thank you. You can close this page."],
  timed_out: ["Time ran out", "The browser has been taken back. Ask whoever sent the link for a new one."],
  withdrawn: ["The browser was taken back", "Nothing more is needed here."],
};

/** @type {LiveView | undefined} */
let view;
let deadline = 0;
let over = false;

addEventListener("hashchange", () => location.reload());
setInterval(() => view && !over && drawHeader(), 1000);
connect();

/**
 * Returns the answer, or nothing if the server could not be reached.
 * @param {string} method
 * @param {string} route
 */
function call(method, route) {
  return fetch(`handoff/${route}`, {
    method,
    headers: { Authorization: `Bearer ${secret}` },
    signal: AbortSignal.timeout(10_000),
  }).catch(() => undefined);
}

function openSocket() {
  return openWithSecret("handoff/live", secret);
}

// A refused websocket says nothing of why, so this asks first.
async function connect() {
  const answer = await call("GET", "state");
  /** @type {{note: string, secondsLeft: number} | undefined} */
  const state = answer?.ok ? await answer.json().catch(() => undefined) : undefined;
  if (over) return;
  if (answer?.status === gone) return finish("");
  complain(state ? "" : "The server cannot be reached. Trying again…");
  if (!state) return closed("");
  deadline = Date.now() + state.secondsLeft * 1000;
  view ??= new LiveView(openSocket, "handoff", { leave: () => fixture("header button").focus(), closed });
  view.retry();
  drawHeader();
  const task = state.note || "Do what the page needs, then press Hand back.";
  patch(fixture("main"), [h("p.task", {}, task), view.element]);
}

/** @param {string} reason */
function closed(reason) {
  if (farewells[reason]) finish(reason);
  else if (!over) setTimeout(connect, retryMilliseconds);
}

async function handBack() {
  const answer = await call("POST", "back");
  if (answer?.ok) finish("handed_back");
  else if (answer?.status === gone) finish("");
  else complain("The browser could not be handed back. Press the button again.");
}

function drawHeader() {
  const left = (deadline - Date.now()) / 1000;
  patch(fixture("header"), [
    h("h1", {}, "Your turn"),
    h(
      `span.time-left.${left < 60 ? "warn" : "plain"}`,
      { role: "timer" },
      `${duration(Math.ceil(left))} left`,
    ),
    h("button.primary", { type: "button", onclick: handBack }, "Hand back"),
  ]);
}

/** @param {string} text */
function complain(text) {
  patch(fixture("#problems"), [text !== "" && h("p", {}, text)]);
}

/** @param {string} reason */
function finish(reason) {
  if (over && !farewells[reason]) return;
  over = true;
  view?.close();
  const [title, text] = farewells[reason] ?? [
    "This link no longer works",
    "It has expired or has been used. Ask whoever sent it for a new one.",
  ];
  document.title = `${title} · browserpool`;
  complain("");
  patch(fixture("header"), []);
  patch(fixture("main"), [
    h("section.card.farewell", { role: "status" }, h("h1", {}, title), h("p", {}, text)),
  ]);
}
