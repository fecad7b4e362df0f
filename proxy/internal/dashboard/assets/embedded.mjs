// The live view of a session that was created by Browserbase's API. The address's fragment is its secret, and then
// options: "page" is ours, and callers append "&navbar=false" as they do to Browserbase's addresses.
import { fixture, h, patch } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { LiveView, openWithSecret } from "./live.mjs";

const [firstPauseSeconds, longestPauseSeconds] = [1, 16];
const queuedMilliseconds = 1000;
const gone = 410;
const [, secret = "", rest = ""] = /^#(\w*)(.*)/.exec(location.hash) ?? [];
const options = new URLSearchParams(rest);

/** @type {LiveView | undefined} */
let view;
let pauseSeconds = firstPauseSeconds;

addEventListener("hashchange", () => location.reload());
document.body.classList.toggle("bare", options.get("navbar") === "false");
connect();

function openSocket() {
  const socket = openWithSecret("live/socket", secret);
  socket.addEventListener("message", hearFirst, { once: true });
  // A view that is shown stays, with the keyboard, and says itself that it is connecting again.
  setTimeout(() => {
    if (socket.readyState === WebSocket.CONNECTING && !isShown())
      say("Waiting for the browser", "It appears here once the session has had its turn in the queue.");
  }, queuedMilliseconds);
  return socket;
}

/** @param {MessageEvent} event */
function hearFirst({ data }) {
  /** @type {import("./livetypes.mjs").Update} */
  const { ended } = JSON.parse(data);
  if (ended) {
    say("The browser cannot be shown", `${sentence(ended.detail)} Trying again in ${pauseSeconds} s.`);
    return;
  }
  pauseSeconds = firstPauseSeconds;
  patch(fixture("main"), [view?.element]);
}

function isShown() {
  return view?.element.isConnected === true;
}

// A refused websocket says nothing of why, so this asks first.
async function connect() {
  const answer = await fetch("live/state", {
    headers: { Authorization: `Bearer ${secret}` },
    signal: AbortSignal.timeout(10_000),
  }).catch(() => undefined);
  if (answer?.status === gone) {
    parent.postMessage("browserbase-disconnected", "*"); // which pages that frame Browserbase's view listen for
    return say("This view has ended", "Its session is over, or its address has expired.");
  }
  if (!answer?.ok) {
    if (!isShown()) say("The server cannot be reached", "Trying again…");
    return retry();
  }
  view ??= new LiveView(openSocket, `embedded.${options.get("page")}`, {
    leave: () => fixture("main").focus(),
    closed: retry,
    watchesFirst: true,
    queues: () => !isShown(),
    page: options.get("page"),
  });
  view.retry();
}

function retry() {
  setTimeout(connect, pauseSeconds * 1000);
  if (!isShown()) pauseSeconds = Math.min(2 * pauseSeconds, longestPauseSeconds);
}

/**
 * @param {string} title
 * @param {string} text
 */
function say(title, text) {
  const card = h("section.card.farewell", { role: "status" }, h("h1", {}, title), h("p", {}, text));
  patch(fixture("main"), [card]);
}
