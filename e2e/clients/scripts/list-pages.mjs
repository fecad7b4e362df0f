// Prints the URLs of the pages that Puppeteer and Playwright find on connecting.
import { chromium } from "playwright-core";
import { connectPuppeteer, endpoint } from "./support.mjs";

const puppeteer = await connectPuppeteer();
console.log("puppeteer:", ...(await puppeteer.pages()).map((page) => page.url()));
await puppeteer.disconnect();

const playwright = await chromium.connectOverCDP(endpoint);
console.log(
  "playwright:",
  ...playwright.contexts().flatMap((context) => context.pages().map((page) => page.url())),
);
await playwright.close();
