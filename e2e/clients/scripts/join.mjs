// Joins a session with default options, and greets NAME on the page that shows SITE. When its input ends, it closes the browser.
// Arguments: puppeteer|playwright NAME
import { once } from "node:events";
import { chromium } from "playwright-core";
import { args, connectPuppeteer, endpoint, site } from "./support.mjs";

const [library, name] = args;
const browser = await (library === "puppeteer" ? connectPuppeteer() : chromium.connectOverCDP(endpoint));
const pages = library === "puppeteer" ? await browser.pages() : browser.contexts()[0].pages();
const page = pages.find((one) => one.url().startsWith(site));
await page.$eval("#name", (input) => input.select());
await page.keyboard.type(name);
await page.click("#greet");
await page.evaluate(() => {
  document.title = document.querySelector("#greeting").textContent;
});
console.log("joined");
await once(process.stdin.resume(), "end");
await browser.close();
