// Downloads a file and prints it, then stays until its input ends.
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { endpoint, site } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
let downloads = 0;
const page = await browser.contexts()[0].newPage();
page.on("download", () => downloads++);
await page.goto(site);
const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
console.log(await readFile(await download.path(), "utf8"));
await text(process.stdin);
console.log(`downloads: ${downloads}`);
await browser.close();
