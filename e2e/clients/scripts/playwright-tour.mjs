// Uses each part of Playwright that depends on targets and contexts.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { endpoint, site } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
assert.equal(browser.contexts().length, 1);
const [context] = browser.contexts();
assert.deepEqual(
  context.pages().map((page) => page.url()),
  ["about:blank"],
);
const [page] = context.pages();

await page.goto(`${site}/login`);
assert.deepEqual(
  (await context.cookies()).map((cookie) => cookie.name),
  ["user"],
);

await page.goto(site);
const [worker] = await Promise.all([page.waitForEvent("worker"), page.evaluate("startWorker()")]);
assert.equal(await worker.evaluate("location.pathname"), "/worker.js");

const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#popup")]);
await popup.waitForLoadState();
assert.equal(await popup.title(), "Popup");
await popup.close();

await page.route("**/made-up", (route) => route.fulfill({ body: "intercepted" }));
assert.equal(await page.evaluate("fetch('/made-up').then((response) => response.text())"), "intercepted");
assert.equal((await page.pdf()).toString("latin1", 0, 5), "%PDF-");

const session = await context.newCDPSession(page);
assert.equal((await session.send("Runtime.evaluate", { expression: "6 * 7" })).result.value, 42);
await session.detach();

const second = await browser.newContext({ viewport: { width: 500, height: 400 } });
const stranger = await second.newPage();
await stranger.goto(site);
assert.deepEqual(await stranger.evaluate("[document.cookie, innerWidth]"), ["", 500]);
await second.close();
assert.equal(await page.evaluate("document.cookie"), "user=a");

await browser.close();
