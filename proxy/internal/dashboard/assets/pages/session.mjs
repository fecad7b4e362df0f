import { endSession, inspectPage } from "../actions.mjs";
import { openLiveSocket } from "../api.mjs";
import { h } from "../dom.mjs";
import { between, bytes, cpuTime, duration, plain } from "../format.mjs";
import { statePill } from "../lists.mjs";
import { LiveView } from "../live.mjs";
import { recordAddress } from "../records.mjs";
import { facts, heading } from "../widgets.mjs";

/** @import { Page, Session } from "../types.mjs" */

/**
 * @param {string} tenant
 * @param {string} name
 * @returns {Page}
 */
export function sessionPage(tenant, name) {
  /** @type {LiveView | undefined} */
  let view;
  return {
    title: name,
    close: () => view?.close(),
    render(state) {
      // A refused websocket says nothing of why.
      if (tenant !== state.tenant && !state.admin) {
        const why = `This is a session of the tenant ${tenant}, and you are signed in as ${state.tenant}. To see it, sign in with that tenant's access token or an admin's.`;
        view?.close();
        return [heading(name), h("p.notice", { role: "alert" }, why)];
      }
      view ??= new LiveView(() => openLiveSocket({ tenant, name }), `${tenant}/${name}`);
      view.inspect = (page) => inspectPage({ tenant, name }, page);
      const session = state.sessions.find((one) => one.tenant === tenant && one.name === name);
      if (session) view.retry(); // it may have waited in the queue, or be a new one of the same name
      const end =
        session && h("button", { type: "button", onclick: () => endSession(session) }, "End session");
      return [
        heading(name, session && statePill(session), end),
        session && factsOf(session, state.now),
        view.element,
      ];
    },
  };
}

/**
 * @param {Session} session
 * @param {string} now
 */
function factsOf(session, now) {
  return facts({
    Tenant: session.tenant,
    Mode: session.mode,
    Node: session.node,
    Browser: session.browser,
    "Relayed by": session.via,
    Client: session.client,
    Age: between(session.startedAt, now),
    Idle: session.keptUntil ? undefined : duration(Math.floor(session.idleSeconds)),
    "Kept for": session.keptUntil && between(now, session.keptUntil),
    Memory: session.memoryBytes && bytes(session.memoryBytes),
    CPU: session.cpuSeconds !== undefined && cpuTime(session.cpuSeconds),
    Title: pageFact(session.title),
    URL: pageFact(session.url),
    Record: session.record && h("a", { href: recordAddress(session.record) }, "Timeline so far"),
  });
}

/** @param {string} [text] */
function pageFact(text) {
  const shown = plain(text);
  return shown && h("span.line", { title: shown }, shown);
}
