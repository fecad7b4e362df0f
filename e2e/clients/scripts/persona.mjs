// Prints how each kind of page, frame and worker presents itself, as one JSON object.
// Run as: node persona.mjs ENDPOINT SITE puppeteer|playwright
import { chromium } from "playwright-core";
import { args, connectPuppeteer, endpoint, site } from "./support.mjs";

const seen = {};
async function visit(page, name, query = "") {
  await page.goto(`${site}/persona${query}`);
  const reports = await page.evaluate(() => window.reports);
  for (const [place, report] of Object.entries(reports)) {
    seen[place === "self" ? name : place] = report;
  }
}

// Opens a popup of the same site, which outlives its opener.
async function orphanOf(opener) {
  const opened = new Promise((done) => opener.once("popup", done));
  await opener.evaluate(() => void open("/persona"));
  const popup = await opened;
  await popup.waitForFunction(() => window.reports);
  await opener.close();
  return popup;
}

if (args[0] === "puppeteer") {
  const browser = await connectPuppeteer();
  await visit((await browser.pages())[0], "first page");
  await visit(await browser.newPage(), "new page", "?family");
  await visit(await (await browser.createBrowserContext()).newPage(), "new context");
  const own = await browser.newPage();
  await own.setUserAgent("Own/2");
  await own.emulateTimezone("America/Lima");
  await visit(own, "override");
  const orphan = await orphanOf(own);
  await visit(orphan, "orphan");
  const second = await orphanOf(orphan);
  await second.setUserAgent("Own/2");
  await second.emulateTimezone("America/Lima");
  await visit(second, "override in a popup");
  await browser.close();
} else {
  const browser = await chromium.connectOverCDP(endpoint, { timeout: 0 });
  const [context] = browser.contexts();
  await visit(context.pages()[0], "first page");
  await visit(await context.newPage(), "new page", "?family");
  await visit(await browser.newPage(), "new context");
  const opener = await context.newPage();
  await opener.goto(`${site}/persona`);
  await visit(await orphanOf(opener), "orphan");
  const theirs = await browser.newContext({
    userAgent: "Own/2",
    timezoneId: "America/Lima",
    locale: "fr-FR",
  });
  const own = await theirs.newPage();
  await visit(own, "override");
  await visit(await orphanOf(own), "override in a popup");
  await browser.close();
}
console.log(JSON.stringify(seen));
