import { h } from "../dom.mjs";
import { endingsCard, queueCard, sessionsCard } from "../lists.mjs";
import { store } from "../store.mjs";
import { heading } from "../widgets.mjs";

/** @returns {import("../types.mjs").Page} */
export function sessionsPage() {
  const extent = { rows: 200, filter: "" };
  /** @param {InputEvent} event */
  const oninput = (event) => {
    extent.filter = /** @type {HTMLInputElement} */ (event.target).value;
    store.redraw();
  };
  const label = "Filter by name, tenant, label, page or reason";
  return {
    title: "Sessions",
    render: (state) => [
      heading(
        "Sessions",
        h("input.filter", { type: "search", placeholder: label, "aria-label": label, oninput }),
      ),
      sessionsCard(state, extent),
      queueCard(state, extent),
      endingsCard(state, extent),
    ],
  };
}
