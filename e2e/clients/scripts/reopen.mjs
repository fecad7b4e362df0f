// Logs in, closes every page, and prints the cookies that a new page has.
import assert from "node:assert/strict";
import { connectPuppeteer, site } from "./support.mjs";

const browser = await connectPuppeteer();
await (await browser.newPage()).goto(`${site}/login`);
for (const page of await browser.pages()) await page.close();
assert.equal((await browser.pages()).length, 0);

const page = await browser.newPage();
await page.goto(site);
console.log(await page.evaluate("document.cookie"));
await browser.disconnect();
