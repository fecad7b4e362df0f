import { connectPuppeteer, reportAndStay, site } from "./support.mjs";

const browser = await connectPuppeteer();
const page = await browser.newPage();
await page.goto(site);
await page.type("#name", "pool");
await page.click("#greet");
await reportAndStay(await page.$eval("#greeting", (e) => e.textContent), await page.screenshot(), () =>
  page.title(),
);
await browser.close();
