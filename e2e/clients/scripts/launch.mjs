// Launches the program in its first argument as Chrome, with Puppeteer and then with Playwright.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { endpoint as executablePath, site } from "./support.mjs";

const first = await puppeteer.launch({ executablePath, pipe: true, args: [site] });
const opened = await (await first.waitForTarget((target) => target.url().startsWith(site))).page();
await opened.waitForSelector("#greet");
console.log(await opened.title(), (await first.pages()).length);
await first.close();

const second = await chromium.launch({ executablePath });
const page = await second.newPage();
await page.goto(site);
console.log(await page.title());
await second.close();
