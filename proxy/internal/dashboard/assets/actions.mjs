// What an operator can do. Whatever is hard to take back asks first.
import { call, path, reason } from "./api.mjs";
import { fixture, h } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { refresh, store } from "./store.mjs";

/** @import { Session, SessionKey, Waiter } from "./types.mjs" */

/**
 * Ends the session that is shown, and never a later one that takes its name while the question is open.
 * @param {SessionKey} key
 */
export async function endSession({ name, tenant }) {
  /** @param {SessionKey} one */
  const named = (one) => one.name === name && one.tenant === tenant;
  const shown = store.state?.sessions.find(named) ?? store.state?.queue.find(named);
  const arrivedBy = shown && ("place" in shown ? shown.seenAt : shown.arrivedAt);
  if (shown && !(await ask(`End ${name}?`, effectOfEnding(shown), "End session"))) return;
  await refresh(); // a host of the first release does not heed arrivedBy
  const now = store.state?.sessions.find(named);
  if (!arrivedBy || (now && Date.parse(now.arrivedAt) > Date.parse(arrivedBy))) {
    toast(
      `That session has ended already.${now ? ` A later one is named ${name}, and was left alone.` : ""}`,
      "bad",
    );
    return;
  }
  await perform("DELETE", path`sessions/${name}?tenant=${tenant}&arrivedBy=${arrivedBy}`, `Ended ${name}.`);
}

/** @param {Session | Waiter} session */
function effectOfEnding(session) {
  const whose = `It belongs to the tenant ${session.tenant}.`;
  if ("place" in session) return `${whose} Its client is still in the queue, and is turned away.`;
  const { state, profile, cookies, parkSeconds, handoffUntil } = session;
  const keepers = [profile && `the profile ${profile}`, cookies && `the jar ${cookies}`].filter(Boolean);
  return [
    whose,
    state === "kept" ? "Its pages are closed." : "Its client is disconnected, and its pages are closed.",
    keepers.length > 0 ? `Its cookies stay in ${keepers.join(" and ")}.` : "Its cookies are discarded.",
    parkSeconds && "It is not parked.",
    handoffUntil && "A person has it in a handoff, and is cut off.",
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * Opens DevTools in a tab that has no way back to this one, nor its access token.
 * @param {SessionKey} session
 * @param {string} page
 */
export async function inspectPage({ name, tenant }, page) {
  try {
    const response = await call("POST", path`sessions/${name}/inspect?tenant=${tenant}&page=${page}`);
    const address = new URL(`../..${(await response.json()).path}`, import.meta.url);
    // After a slow answer, a browser opens a tab only on another click.
    if (
      navigator.userActivation.isActive ||
      (await ask("DevTools is ready", "It opens in a new tab.", "Open"))
    )
      open(address, "_blank", "noopener");
  } catch (error) {
    toast(sentence(reason(error)), "bad");
  }
}

/**
 * @param {string} node
 * @param {string} id
 */
export async function recycleBrowser(node, id) {
  const effect = "It gets no new sessions, and closes once those that it has are over. Nobody is cut off.";
  if (await ask(`Recycle ${id} on ${node}?`, effect, "Recycle browser")) {
    await perform("DELETE", path`nodes/${node}/browsers/${id}`, `Recycling ${id}.`);
  }
}

/** @param {string} node */
export async function drainNode(node) {
  const effect =
    "It gets no new sessions and fails its readiness check until you resume it. Its sessions go on. " +
    "New clients wait if no other node has room.";
  if (await ask(`Drain ${node}?`, effect, "Drain node")) {
    await perform("PUT", path`nodes/${node}/drain`, `Draining ${node}.`);
  }
}

/** @param {string} node */
export function resumeNode(node) {
  return perform("DELETE", path`nodes/${node}/drain`, `${node} takes sessions again.`);
}

/**
 * @param {string} question
 * @param {string} effect
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function ask(question, effect, verb) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = question;
  dialog.append(
    h("h2", {}, question),
    h("p", {}, effect),
    h(
      "div.buttons",
      {},
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      h("button.danger", { type: "button", onclick: () => dialog.close(verb) }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    };
  });
}

/**
 * Reports whether the server did it.
 * @param {string} method
 * @param {string} route
 * @param {string} success
 */
export async function perform(method, route, success) {
  try {
    await call(method, route);
    toast(success, "good");
    return true;
  } catch (error) {
    toast(sentence(reason(error)), "bad");
    return false;
  } finally {
    await refresh();
  }
}

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
export function toast(text, tone) {
  const note = h(`p.${tone}`, {}, text);
  fixture("#toast").replaceChildren(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 12_000);
}

// A click may put another button under the pointer, such as Drain in place of Resume, or a question's answer.
// The rest of a double click was not meant for that one.
let firstClicked = "";
document.addEventListener(
  "click",
  (event) => {
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    const clicked = button?.ariaLabel ?? button?.textContent ?? "";
    if (event.detail <= 1) firstClicked = clicked;
    else if (button && clicked !== firstClicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
