// Several clients that use the compare-* scripts' site until input ends. Each holds a cookie, a
// permission, an iframe and workers that the others must not see. All at once, again and again,
// they download, open popups, wait for animation frames and check a screenshot of their own colour.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { crossSiteHome, folder, home, names, next } from "./compare.mjs";
import { connectPuppeteer, site } from "./support.mjs";

async function moveIn(number) {
  const browser = await connectPuppeteer();
  const [page] = await browser.pages();
  await page.goto(home);
  await browser.setCookie({ name: "neighbour", value: `${number}`, domain: "127.0.0.1" });
  await browser.defaultBrowserContext().overridePermissions(site, ["geolocation"]);
  await page.evaluate((url) => addFrame(url), crossSiteHome);
  assert.equal(await page.evaluate("startSharedWorker()"), 1);
  assert.equal(await page.evaluate("startServiceWorker()"), "served");
  const root = await browser.target().createCDPSession();
  await root.send("Browser.setDownloadBehavior", {
    behavior: "allowAndName",
    downloadPath: folder,
    eventsEnabled: true,
  });
  return { number, browser, page, root };
}

async function work({ number, browser, page, root }, round) {
  const colour = `rgb(${100 + number},${round % 256},0)`;
  assert.equal(await page.evaluate((colour) => paint(colour), colour), "visible");
  const picture = await page.screenshot({ encoding: "base64" });
  assert.equal(await page.evaluate((png) => summarize(png), picture), `800x600 ${colour}`);
  assert.deepEqual(names(await browser.cookies()), [`neighbour=${number}`]);
  assert.equal(await page.evaluate("permission('geolocation')"), "granted");
  if (round % 4 !== number) return;

  const [popup] = await Promise.all([next(page, "popup"), page.evaluate("void open('/popup.html')")]);
  await popup.close();
  await Promise.all([
    next(root, "Browser.downloadProgress", ({ state }) => state === "completed"),
    page.evaluate("document.querySelector('#download').click()"),
  ]);
}

const neighbours = await Promise.all([0, 1, 2, 3].map(moveIn));
let leaving = false;
text(process.stdin).then(() => {
  leaving = true;
});
console.log("busy");
for (let round = 0; round < neighbours.length || !leaving; round++) {
  await Promise.all(neighbours.map((neighbour) => work(neighbour, round)));
  await setTimeout(200); // leaves a small machine some time for the scripts being compared
}
await Promise.all(neighbours.map(({ browser }) => browser.disconnect()));
