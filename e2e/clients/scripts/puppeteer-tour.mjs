// Uses each part of Puppeteer that depends on targets and contexts.
import assert from "node:assert/strict";
import { connectPuppeteer, site } from "./support.mjs";

const next = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));
const browser = await connectPuppeteer();
assert.equal(browser.browserContexts().length, 1);
const [page, ...others] = await browser.pages();
assert.equal(page.url(), "about:blank");
assert.equal(others.length, 0);

await page.goto(`${site}/login`);
assert.deepEqual(
  (await browser.cookies()).map((cookie) => cookie.name),
  ["user"],
);

await page.goto(site);
const [worker] = await Promise.all([next(page, "workercreated"), page.evaluate("startWorker()")]);
assert.equal(await worker.evaluate("location.pathname"), "/worker.js");

const [popup] = await Promise.all([next(page, "popup"), page.click("#popup")]);
await popup.waitForFunction("document.title === 'Popup'", { polling: 50 });
await popup.close();

await page.setRequestInterception(true);
page.on("request", (request) =>
  request.url().endsWith("/made-up") ? request.respond({ body: "intercepted" }) : request.continue(),
);
assert.equal(await page.evaluate("fetch('/made-up').then((response) => response.text())"), "intercepted");
assert.equal(Buffer.from(await page.pdf()).toString("latin1", 0, 5), "%PDF-");

const context = await browser.createBrowserContext();
const stranger = await context.newPage();
await stranger.goto(site);
assert.equal(await stranger.evaluate("document.cookie"), "");
assert.equal((await browser.pages()).length, 2);
await context.close();
assert.equal(await page.evaluate("document.cookie"), "user=a");

await browser.disconnect();
