// What an operator can do. Whatever is hard to take back asks first.
import { call, path, reason } from "./api.mjs";
import { fixture, h } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { refresh } from "./store.mjs";

/** @param {import("./types.mjs").SessionKey} session */
export async function endSession({ name, tenant }) {
  const effect = "Its client is disconnected, and any pages and cookies that it has are discarded.";
  if (await ask(`End ${name}?`, effect, "End session")) {
    await perform("DELETE", path`sessions/${name}?tenant=${tenant}`, `Ended ${name}.`);
  }
}

/**
 * Opens DevTools in a tab that has no way back to this one, nor its access token.
 * @param {import("./types.mjs").SessionKey} session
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
