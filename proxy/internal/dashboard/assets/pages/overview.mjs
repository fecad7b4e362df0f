import { charts, spanPicker } from "../charts.mjs";
import { h } from "../dom.mjs";
import { endingsCard, queueCard, sessionsCard } from "../lists.mjs";
import { heading } from "../widgets.mjs";
import { nodesCard } from "./nodes.mjs";

/** @returns {import("../types.mjs").Page} */
export function overviewPage() {
  const extent = { rows: 6 };
  return {
    title: "Overview",
    render: (state) => [
      heading("Overview", spanPicker()),
      charts(state),
      h(
        "div.columns",
        { "data-key": "lists" },
        sessionsCard(state, extent),
        queueCard(state, extent),
        endingsCard(state, extent),
        state.admin && nodesCard(state),
      ),
    ],
  };
}
