import { chromium } from "playwright-core";
import { endpoint, reportAndStay, site } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
const page = await browser.contexts()[0].newPage();
await page.goto(site);
await page.fill("#name", "pool");
await page.click("#greet");
await reportAndStay(await page.textContent("#greeting"), await page.screenshot(), () => page.title());
await browser.close();
