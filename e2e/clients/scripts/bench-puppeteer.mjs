// The Puppeteer client of e2e/bench: node SCRIPT PAGE TITLE. Each line of input orders a batch of
// sessions, and is answered with their moments, in milliseconds since the batch began.
import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

/** @typedef {{url: string, shared: boolean, atOnce: number, length: number}} Order */

const [address, wantedTitle] = process.argv.slice(2);

/**
 * @param {Order} order
 * @param {() => number} now
 */
async function visit({ url, shared }, now) {
  const start = now();
  // In a shared Chrome, Puppeteer would otherwise set up every other client's pages too.
  /** @type {import("puppeteer-core").BrowserContext | undefined} */
  let context;
  const browser = await puppeteer.connect({
    browserWSEndpoint: url,
    targetFilter: shared ? (target) => target.type() === "browser" || isIn(context, target) : undefined,
  });
  if (shared) context = await browser.createBrowserContext();
  const page = await (context ?? browser).newPage();
  const ready = now();
  await page.goto(address);
  const title = await page.title();
  if (title !== wantedTitle) throw new Error(`the page's title is "${title}"`);
  await context?.close();
  await browser.disconnect();
  return { start, ready, end: now() };
}

/**
 * @param {import("puppeteer-core").BrowserContext | undefined} context
 * @param {import("puppeteer-core").Target} target
 */
function isIn(context, target) {
  return context !== undefined && target.browserContext() === context;
}

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Order} */
  const order = JSON.parse(line);
  const began = performance.now();
  const now = () => performance.now() - began;
  const clients = Array.from({ length: order.atOnce }, async () => {
    const sessions = [];
    do sessions.push(await visit(order, now));
    while (now() < order.length);
    return sessions;
  });
  console.log(JSON.stringify((await Promise.all(clients)).flat()));
}
