// Uses DevTools as a person would, in the Chrome at ENDPOINT, on a session's page that shows SITE.
// Arguments: dashboard SESSION_PAGE TOKEN | direct DEVTOOLS_URL
import assert from "node:assert/strict";
import { once } from "node:events";
import { chromium } from "playwright-core";
import { args, endpoint, site } from "./support.mjs";

const [way, address, token] = args;
const viewer = await chromium.connectOverCDP(endpoint);
const context = await viewer.newContext({ viewport: { width: 1800, height: 900 } });
context.setDefaultTimeout(80_000);
const addresses = [];
context.on("request", (request) => addresses.push(request.url()));

let devtools = await context.newPage();
await devtools.goto(address);
if (way === "dashboard") {
  const dashboard = devtools;
  await dashboard.getByLabel("Access token").fill(token);
  await dashboard.keyboard.press("Enter");
  const opened = context.waitForEvent("page");
  await dashboard.getByRole("button", { name: "Inspect", exact: true }).click();
  dashboard
    .getByRole("button", { name: "Open", exact: true })
    .click()
    .catch(() => {}); // it is asked only after a slow answer
  devtools = await opened;
}

await devtools.getByRole("treeitem").filter({ hasText: "greeting" }).first().waitFor();

const tab = (name) => devtools.getByRole("tab", { name, exact: true }).first().click();
await tab("Network");
await devtools.getByText("Currently recording network activity").waitFor();
await tab("Console");
await devtools.getByRole("textbox", { name: "Console prompt" }).click();
await devtools.keyboard.insertText(
  `document.title = "seen " + 6 * 7 + " " + (await fetch("/cacheable")).status`,
);
await devtools.keyboard.press("Enter");
await devtools.getByText("'seen 42 200'").first().waitFor();
await tab("Network");
await devtools.getByRole("gridcell").filter({ hasText: "cacheable" }).first().waitFor();

const formatted = await devtools.evaluate(async () => {
  const { FormatterWorkerPool } = await import(new URL("models/formatter/formatter.js", location.href));
  return (await FormatterWorkerPool.formatterWorkerPool().format("text/css", "a{b:c}", " ")).content;
});
assert.match(formatted, /a \{\n b: c/, "DevTools' workers do not run");

if (way === "dashboard") {
  const reach = await devtools.evaluate(async () => ({
      origin: window.origin,
      opener: window.opener,
      token: sessionStorage.getItem("browserpool.token"),
      api: await fetch("../../healthz").then(
        () => "read",
        () => "refused",
      ),
    }));
  assert.deepEqual(reach, { origin: "null", opener: null, token: null, api: "refused" });
  assert(!devtools.url().includes(token));
}
const own = new URL(address).origin;
assert.deepEqual(
  addresses.filter((url) => !url.startsWith(`${own}/`) && !/^(data|blob):/.test(url)),
  [],
);
const outside = await devtools.evaluate(
  (url) =>
    fetch(url, { mode: "no-cors" }).then(
      () => "loaded",
      () => "refused",
    ),
  site,
);
assert.equal(outside, "refused");
console.log("inspected");
await once(process.stdin.resume(), "end");
await viewer.close();
