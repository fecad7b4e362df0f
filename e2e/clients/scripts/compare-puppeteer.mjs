// Prints what Puppeteer observes of a browser, which must be the same with and without the proxy.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import puppeteer from "puppeteer-core";
import {
  compareOnly,
  crossSiteHome,
  folder,
  home,
  names,
  next,
  observe,
  path,
  patience,
  pdfSummary,
  report,
  untrusted,
} from "./compare.mjs";
import { endpoint, site } from "./support.mjs";

const browser = await puppeteer.connect({
  browserWSEndpoint: endpoint,
  acceptInsecureCerts: true,
  downloadBehavior: { policy: "allowAndName", downloadPath: folder },
});
const context = browser.defaultBrowserContext();
const root = await browser.target().createCDPSession();
const pagePaths = async () => (await browser.pages()).map((page) => path(page.url())).sort();
const targetOfType = (type) =>
  browser.waitForTarget((target) => target.type() === type, { timeout: patience });

await observe("a fresh browser", [["about:blank"], 1, []], async () => [
  await pagePaths(),
  browser.browserContexts().length,
  await browser.cookies(),
]);

const page = await browser.newPage();
const inPage = (name, want, scenario) =>
  observe(name, want, async () => {
    await page.goto(home);
    return scenario();
  });

await inPage("cookies", [["set=b", "user=a"], "user=a; set=b", ["set=b"], ""], async () => {
  await page.evaluate("get('/login')");
  await browser.setCookie({ name: "set", value: "b", domain: "127.0.0.1" });
  const cookies = await browser.cookies();
  const seen = [names(cookies), await page.evaluate("document.cookie")];
  await browser.deleteCookie(cookies.find(({ name }) => name === "user"));
  seen.push(names(await browser.cookies()));
  await root.send("Storage.clearCookies");
  return [...seen, await page.evaluate("document.cookie")];
});

await page.goto(home);
await compareOnly("signs of a read console", () => page.evaluate("probeConsole()"));

await inPage("permissions", ["prompt", "granted", 48, "prompt"], async () => {
  const state = () => page.evaluate("permission('geolocation')");
  const seen = [await state()];
  await context.overridePermissions(site, ["geolocation"]);
  await page.setGeolocation({ latitude: 48, longitude: 2 });
  seen.push(await state(), await page.evaluate("latitude()"));
  await context.clearPermissionOverrides();
  return [...seen, await state()];
});

await observe("acceptInsecureCerts", [200, "untrusted"], async () => {
  const response = await page.goto(untrusted);
  return [response.status(), await response.text()];
});

await inPage("interception", ["made up", "failed", "cacheable"], async () => {
  await page.setRequestInterception(true);
  page.on("request", (request) => {
    if (request.url().endsWith("/answered")) return request.respond({ body: "made up" });
    if (request.url().endsWith("/aborted")) return request.abort();
    return request.continue({ url: `${site}/cacheable` });
  });
  const seen = await page.evaluate("Promise.all(['answered', 'aborted', 'rewritten'].map(get))");
  page.removeAllListeners("request");
  await page.setRequestInterception(false);
  return seen;
});

for (const [selector, hasOpener] of [
  ["#popup", true],
  ["#link-blank", false],
]) {
  const want = [hasOpener, true, ["/compare/", "/popup.html", "about:blank"], ["/compare/", "about:blank"]];
  await inPage(`popup from ${selector}`, want, async () => {
    const [popup] = await Promise.all([next(page, "popup"), page.click(selector)]);
    await popup.waitForFunction("document.title === 'Popup'", { polling: 50 });
    const seen = [
      await popup.evaluate("!!opener"),
      popup.target().opener() === page.target(),
      await pagePaths(),
    ];
    await popup.close();
    await page.bringToFront();
    return [...seen, await pagePaths()];
  });
}

await inPage("out-of-process iframe", ["localhost", ["/compare/"], "dedicated"], async () => {
  await page.evaluate((url) => addFrame(url), crossSiteHome);
  const frame = await page.waitForFrame(crossSiteHome);
  const { targetInfos } = await root.send("Target.getTargets");
  return [
    await frame.evaluate("location.hostname"),
    targetInfos.filter(({ type }) => type === "iframe").map(({ url }) => path(url)),
    await frame.evaluate("startWorker()"),
  ];
});

await inPage("dedicated worker", ["dedicated", "/compare/worker.js"], async () => {
  const [worker, said] = await Promise.all([next(page, "workercreated"), page.evaluate("startWorker()")]);
  return [said, await worker.evaluate("location.pathname")];
});

await inPage("shared worker", [1, 1], async () => {
  const said = await page.evaluate("startSharedWorker()");
  const worker = await (await targetOfType("shared_worker")).worker();
  return [said, await worker.evaluate("connections")];
});

await inPage("screenshot and animation frames", ["visible", "800x600 rgb(1,2,3)"], async () => [
  await page.evaluate("paint('rgb(1,2,3)')"),
  await page.evaluate((png) => summarize(png), await page.screenshot({ encoding: "base64" })),
]);

await observe("PDF", ["%PDF-", 2], async () => {
  await page.setContent("<p style='break-after: page'>one<p>two");
  return pdfSummary(await page.pdf());
});

await inPage("createBrowserContext", [2, 1, "", ["user=a"], [], 1, true], async () => {
  await page.evaluate("document.cookie = 'default=1; path=/'");
  const extra = await browser.createBrowserContext();
  const stranger = await extra.newPage();
  await stranger.goto(home);
  const listed = async () => (await root.send("Target.getBrowserContexts")).browserContextIds;
  const seen = [
    browser.browserContexts().length,
    (await listed()).length,
    await stranger.evaluate("document.cookie"),
  ];
  await stranger.evaluate("get('/login')");
  seen.push(names(await extra.cookies()));
  await Promise.all([next(stranger, "close"), extra.close()]);
  return [...seen, await listed(), browser.browserContexts().length, stranger.isClosed()];
});

await inPage("createCDPSession", [42, "page", true, "Compare"], async () => {
  const session = await page.createCDPSession();
  const { result } = await session.send("Runtime.evaluate", { expression: "6 * 7" });
  const { targetInfo } = await session.send("Target.getTargetInfo");
  await session.detach();
  return [result.value, targetInfo.type, session.detached, await page.title()];
});

await inPage("browser.target()", ["browser", "1.3", ["/compare/", "about:blank"]], async () => {
  const { targetInfos } = await root.send("Target.getTargets", { filter: [{ type: "page" }] });
  return [
    browser.target().type(),
    (await root.send("Browser.getVersion")).protocolVersion,
    targetInfos.map(({ url }) => path(url)).sort(),
  ];
});

await root.send("Browser.setDownloadBehavior", {
  behavior: "allowAndName",
  downloadPath: folder,
  eventsEnabled: true,
});
let downloads = 0;
root.on("Browser.downloadWillBegin", () => downloads++);
const clickInFrame = async (url) => {
  await page.evaluate((url) => addFrame(url), url);
  await (await page.waitForFrame(url)).evaluate("document.querySelector('#download').click()");
};
for (const [source, start] of Object.entries({
  "a link": () => page.click("#download"),
  "a same-process iframe": () => clickInFrame(`${home}?frame`),
  "an out-of-process iframe": () => clickInFrame(crossSiteHome),
  "a target=_blank link": () => page.click("#download-blank"),
})) {
  await inPage(`download from ${source}`, ["report.txt", "completed", report.length, report], async () => {
    const [begun, ended] = await Promise.all([
      next(root, "Browser.downloadWillBegin"),
      next(root, "Browser.downloadProgress", ({ state }) => state !== "inProgress"),
      start(),
    ]);
    return [
      begun.suggestedFilename,
      ended.state,
      ended.receivedBytes,
      await readFile(join(folder, begun.guid), "utf8"),
    ];
  });
}
await observe("downloads heard of", 4, async () => downloads);

// Last, because the worker takes over the page's requests.
await inPage("service worker", ["served", "/compare/service.js", true], async () => {
  const said = await page.evaluate("startServiceWorker()");
  const worker = await (await targetOfType("service_worker")).worker();
  return [said, await worker.evaluate("location.pathname"), await page.evaluate("stopServiceWorker()")];
});

await browser.disconnect();
console.log("end");
