// An ordinary launch, which SELENIUM_REMOTE_URL sends elsewhere.
import { chromium } from "playwright-core";

const browser = await chromium.launch();
const page = await browser.newPage();
await page.goto(process.argv[3]);
console.log(await page.title());
await browser.close();
