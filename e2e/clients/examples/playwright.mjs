// Prints a page's title: node playwright.mjs [ENDPOINT] [URL]
import { chromium } from "playwright-core";

/** @type {string[]} */
const [endpoint = "ws://127.0.0.1:9222/", url = "https://example.com/"] = process.argv.slice(2);

// Without timeout: 0, Playwright leaves the queue after 30 s.
const browser = await chromium.connectOverCDP(endpoint, { timeout: 0 });
const page = await browser.newPage();
await page.goto(url);
console.log(await page.title());
await browser.close();
