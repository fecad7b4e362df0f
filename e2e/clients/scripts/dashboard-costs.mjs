// Checks what large things cost the dashboard, in the Chrome at ENDPOINT. e2e/jobs/lists_test.go says what the node has.
// Arguments: BASE PATH_OF_A_WIDE_SCREENSHOTS_JOB
import assert from "node:assert/strict";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args } from "./support.mjs";

const [base, wide] = args;
const { page, finish } = await openViewer(/^$/);

await page.goto(`${base}/dashboard#${wide}`);
await page.getByText("4,096 × 400 pixels").waitFor();
const sizeAndCorner = (canvas) => {
  const { width, height } = canvas;
  return [width, height, ...canvas.getContext("2d").getImageData(width - 1, height - 1, 1, 1).data];
};
await eventually(() => page.locator("canvas").evaluate(sizeAndCorner), [2048, 200, 255, 0, 0, 255]);

// A search through thousands of pages is not repeated with each state. The test keeps the state's clock.
let now = Date.now();
await page.route(/dashboard\/state/, async (route) => {
  const state = await (await route.fetch()).json();
  await route.fulfill({ json: { ...state, now: new Date(now).toISOString() } });
});
async function later(seconds) {
  now += seconds * 1000;
  for (const _ of [1, 2]) await page.waitForResponse(/dashboard\/state/);
}
let searches = 0;
page.on("request", (request) => {
  if (request.url().includes("search=absent")) searches++;
});
await page.goto("about:blank");
await page.goto(`${base}/dashboard#/jobs?search=absent`);
await page.getByText("Nothing matches").waitFor();
await later(10);
assert.equal(searches, 1);
await later(11);
await eventually(() => searches, 2);

await page.unrouteAll({ behavior: "wait" });
await finish();
console.log("done");
