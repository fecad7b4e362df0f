// Stagehand launches its browser by Browserbase's API, with no model. Every address that it has is the fleet's.
import { browserbase, Stagehand } from "@browserbasehq/stagehand";

const [baseUrl, apiKey, site] = process.argv.slice(2);
const browser = await browserbase.launch({ baseUrl, apiKey });
const stagehand = await Stagehand.create({ browser, apiUrl: baseUrl });
const page = await browser.context.newPage();
await page.goto(site);
await page.locator("button").click();
console.log(await page.title());
await stagehand.close();
await browser.close();
