// Has Puppeteer run the fixture in e2e/records/testdata/logs.
import { connectPuppeteer, site } from "./support.mjs";

const browser = await connectPuppeteer();
const page = await browser.newPage();
await page.goto(`${site}/logs/child.html?an earlier document`);
await page.evaluate("talk('passing')");
await page.goto(`${site}/logs/`);
await page.evaluate("everywhere().then(variety)");
await browser.close();
