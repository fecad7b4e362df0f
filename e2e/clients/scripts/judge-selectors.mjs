// Checks that the node at BASE refuses a watch for just those selectors that select.mjs throws at, in the Chrome at ENDPOINT.
// Arguments: BASE SELECTOR...
import assert from "node:assert/strict";
import select from "../../../capture/internal/reader/scripts/select.mjs";
import { args, connectPuppeteer, site } from "./support.mjs";

const [base, ...selectors] = args;
const browser = await connectPuppeteer();
const page = await browser.newPage();
await page.setContent("<!doctype html><cart></cart><div></div>");
const disputed = [];
for (const selector of selectors) {
  const valid = await page.evaluate(select, selector).then(
    () => true,
    () => false,
  );
  const body = JSON.stringify({ url: site, paused: true, include: selector });
  const { error } = await (await fetch(`${base}/watches`, { method: "POST", body })).json();
  if (error?.field !== (valid ? undefined : "include")) disputed.push({ selector, valid, error });
}
assert.deepEqual(disputed, []);
await browser.disconnect();
console.log("done");
