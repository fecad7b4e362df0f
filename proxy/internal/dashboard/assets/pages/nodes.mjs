import { drainNode, recycleBrowser, resumeNode } from "../actions.mjs";
import { h } from "../dom.mjs";
import { bytes, duration, plural, sentence } from "../format.mjs";
import { card, empty, heading, meter, pill, rowButton, table } from "../widgets.mjs";

/** @import { Browser, FleetNode, Page, State } from "../types.mjs" */

/** @returns {Page} */
export function nodesPage() {
  return {
    title: "Nodes",
    render: (state) => [
      heading("Nodes"),
      ...(state.admin ? state.nodes.map(nodeCard) : [empty("Only an admin can see the nodes")]),
    ],
  };
}

/**
 * The fleet at a glance.
 * @param {State} state
 */
export function nodesCard({ nodes }) {
  const rows = nodes.map((node) => {
    const memory = node.browsers.reduce((sum, browser) => sum + browser.memoryBytes, 0);
    const browsers = plural(node.browsers.length, "browser") + (memory ? ` · ${bytes(memory)}` : "");
    return h(
      "li",
      { "data-key": node.name },
      h("div", {}, h("span.name", {}, node.name), nodePill(node)),
      node.sessions.limit > 0 && !node.paused && meter(node.sessions),
      h("p", {}, h("span", {}, load(node)), node.browsers.length > 0 && h("span", {}, browsers)),
    );
  });
  const aside = [h("span.count", {}, nodes.length), h("a.more", { href: "#/nodes" }, "Manage")];
  return card("Nodes", aside, h("ul.nodes", {}, ...rows));
}

/** @param {FleetNode} node */
function nodeCard(node) {
  const { name, state, browsers } = node;
  const draining = state === "draining";
  const verb = draining ? "Resume" : "Drain";
  const onclick = () => (draining ? resumeNode(name) : drainNode(name));
  const disabled = state === "stopping" || state === "unreachable";
  return card(
    name,
    [
      nodePill(node),
      h("button.more", { type: "button", "aria-label": `${verb} ${name}`, disabled, onclick }, verb),
    ],
    h("p.summary", {}, [load(node), node.address].filter(Boolean).join(" · ")),
    node.problem ? h("p.problem", { "data-key": "problem" }, sentence(node.problem)) : undefined,
    browsers.length > 0 && browsersTable(node),
  );
}

/** @param {FleetNode} node */
function browsersTable({ name, browsers }) {
  /** @param {Browser} browser */
  const recycle = ({ id, state }) =>
    state === "serving" && rowButton("Recycle", `${id} on ${name}`, () => recycleBrowser(name, id));
  return table(browsers, (row) => row.id, [
    { title: "Browser", cell: (row) => h("span.name", {}, row.id) },
    { title: "Health", cell: browserPill },
    { title: "Mode", cell: (row) => row.mode, style: "optional" },
    { title: "Sessions", cell: (row) => row.sessions, style: "number.optional" },
    { title: "Pages", cell: (row) => row.pages, style: "number.optional" },
    { title: "Served", cell: (row) => row.sessionsServed, style: "number.optional" },
    { title: "Memory", cell: (row) => bytes(row.memoryBytes), style: "number" },
    { title: "Age", cell: (row) => duration(row.ageSeconds), style: "number" },
    { title: "Actions", cell: recycle, style: "action" },
  ]);
}

/** @param {FleetNode} node */
function load({ sessions, paused, relayed }) {
  if (sessions.limit === 0) return `Gateway, relaying ${plural(relayed, "session")}`;
  const hosted = paused
    ? `${plural(sessions.active, "session")}, and takes no more`
    : `${sessions.active} of ${plural(sessions.limit, "session")}`;
  return `${hosted}${relayed ? `, relaying ${relayed}` : ""}`;
}

/** @param {FleetNode} node */
function nodePill({ state, problem, sessions, relayed, browsers }) {
  if (state === "unreachable") return pill(state, "bad");
  if (state === "draining" && sessions.active + relayed === 0) return pill("drained", "plain");
  if (state !== "serving") return pill(state, "warn");
  if (problem) return pill("not ready", "bad");
  return browsers.some(({ health }) => health !== "ok") ? pill("browser wedged", "bad") : pill(state, "good");
}

/** @param {Browser} browser */
function browserPill({ health, state }) {
  if (health !== "ok") return pill(health, "bad");
  return state === "serving" ? pill("healthy", "good") : pill(state, "warn");
}
