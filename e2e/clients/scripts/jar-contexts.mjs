// Passes a login among the contexts of a session with cookieContexts=all, and leaves without closing the last.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { connectPuppeteer, endpoint, site } from "./support.mjs";

const visit = async (page, path) => (await page.goto(site + path)).text();

const browser = await chromium.connectOverCDP(endpoint);
const first = await browser.newPage();
await visit(first, "/sign-in?as=first");
const second = await browser.newPage();
assert.equal(await visit(second, "/who"), "first");
await second.context().clearCookies();
await second.close();
await first.close();

const saved = {
  name: "saved",
  value: "1",
  domain: "shop.example",
  path: "/",
  expires: -1,
  httpOnly: false,
  secure: false,
};
const context = await browser.newContext({
  storageState: { cookies: [{ ...saved, sameSite: "Lax" }], origins: [] },
});
await context.addCookies([{ name: "sid", value: "added", url: site }]);
await context.close();
await browser.close();

const other = await connectPuppeteer();
const page = await (await other.createBrowserContext()).newPage();
assert.equal(await visit(page, "/who"), "added");
await visit(page, "/sign-in?as=last");
process.exit(0);
