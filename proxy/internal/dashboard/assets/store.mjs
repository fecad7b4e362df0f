// Keeps the fleet's state fresh while the tab is visible.
import { call, path, Refusal, setToken, token } from "./api.mjs";

const pollMilliseconds = 2000;
export const stepSeconds = 2;
export const historySeconds = 15 * 60;
// The last steps are read again, since a node may have finished one late.
const overlapSeconds = 10;

export const store = {
  /** @type {import("./types.mjs").State | undefined} */
  state: undefined,
  needsToken: false,
  /** Why the last refresh failed. */
  failure: "",
  /** Draws the page again. */
  redraw() {},
};

let timer = 0;
let latest = 0;

export async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const known = store.failure ? [] : (store.state?.samples ?? []);
  const since = (known.at(-1)?.at ?? 0) - overlapSeconds;
  try {
    /** @type {import("./types.mjs").State} */
    const state = await (await call("GET", path`dashboard/state?since=${since}`)).json();
    if (mine !== latest) return;
    const oldest = Date.parse(state.now) / 1000 - historySeconds;
    state.samples.unshift(...known.filter(({ at }) => at >= oldest && at < since));
    Object.assign(store, { state, needsToken: false, failure: "" });
  } catch (error) {
    if (mine !== latest) return;
    if (error instanceof Refusal && error.status === 401) {
      signOut(token() && "The server does not know that access token.");
      return;
    }
    store.failure = error instanceof Refusal ? error.message : "The server does not answer.";
  }
  if (!document.hidden) timer = window.setTimeout(refresh, pollMilliseconds);
  store.redraw();
}

export function signOut(failure = "") {
  clearTimeout(timer);
  latest++;
  setToken("");
  Object.assign(store, { state: undefined, needsToken: true, failure });
  store.redraw();
}

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !store.needsToken) refresh();
});
