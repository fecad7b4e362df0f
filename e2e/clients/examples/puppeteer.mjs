// Prints a page's title: node puppeteer.mjs [ENDPOINT] [URL]
import puppeteer from "puppeteer-core";

/** @type {string[]} */
const [endpoint = "ws://127.0.0.1:9222/", url = "https://example.com/"] = process.argv.slice(2);

const browser = await puppeteer.connect({ browserWSEndpoint: endpoint });
const page = await browser.newPage();
await page.goto(url);
console.log(await page.title());
await browser.close(); // ends this session only
