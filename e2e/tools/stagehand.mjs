// Stagehand with no model and no telemetry, which it sends only to an endpoint that it is given.
import { localBrowser, Stagehand } from "@browserbasehq/stagehand";

const [site, name] = process.argv.slice(2);
const browser = await localBrowser.connect({ cdpUrl: process.env.BROWSERPOOL_URL });
const stagehand = await Stagehand.create({ browser, logging: { level: "error" } });
await browser.context.addInitScript(`window.early = "set"`);
const page = await browser.context.newPage();
await page.goto(site);
await page.locator("input").fill(name);
await page.locator("button").click();
console.log(await page.title());
await new Promise((resolve) => process.stdin.once("data", resolve));
console.log((await browser.context.pages()).length, "pages");
await stagehand.close();
await browser.close();
process.stdin.destroy();
