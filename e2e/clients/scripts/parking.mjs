// Usage: parking.mjs puppeteer|playwright ENDPOINT login|show|close [URL...]
// Each prints what the browser's tabs found as they loaded, and leaves.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const [library, endpoint, action, ...urls] = process.argv.slice(2);
const isPuppeteer = library === "puppeteer";
const browser = isPuppeteer
  ? await puppeteer.connect({ browserWSEndpoint: endpoint })
  : await chromium.connectOverCDP(endpoint, { timeout: 0 });
const context = isPuppeteer ? browser.defaultBrowserContext() : browser.contexts()[0];

for (const url of urls) await (await context.newPage()).goto(url);
const found = [];
for (const page of await context.pages()) {
  if (action === "login" && page.url() !== "about:blank")
    await page.evaluate("login(location.hash.slice(1))");
  found.push(`${page.url()} ${await page.evaluate("window.found")}`);
}
console.log(found.join(" | "));
await (isPuppeteer && action !== "close" ? browser.disconnect() : browser.close());
