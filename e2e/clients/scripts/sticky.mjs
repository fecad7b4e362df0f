// Counts its visits in a page's memory and its cookies, prints both, and disconnects. The argument names the library.
import { chromium } from "playwright-core";
import { args, connectPuppeteer, endpoint, site } from "./support.mjs";

const playwright = args[0] === "playwright";
const browser = await (playwright ? chromium.connectOverCDP(endpoint) : connectPuppeteer());
const context = playwright ? browser.contexts()[0] : browser;
let page = (await context.pages()).find((open) => open.url().startsWith(site));
if (!page) {
  page = await context.newPage();
  await page.goto(site);
}
await page.type("#name", "x");
console.log(
  await page.evaluate(async () => {
    window.visits = (window.visits ?? 0) + 1;
    const before = document.cookie;
    await cookieStore.set("visit", String(window.visits));
    return `${window.visits} ${document.querySelector("#name").value} [${before}]`;
  }),
);
await (playwright ? browser.close() : browser.disconnect());
