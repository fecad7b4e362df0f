// Prints what Playwright observes of a browser, which must be the same with and without the proxy.
import { readFile } from "node:fs/promises";
import { chromium } from "playwright-core";
import {
  compareOnly,
  crossSiteHome,
  home,
  names,
  netError,
  next,
  observe,
  path,
  patience,
  pdfSummary,
  report,
  untrusted,
} from "./compare.mjs";
import { endpoint, site } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
const [context] = browser.contexts();
context.setDefaultTimeout(patience);
const root = await browser.newBrowserCDPSession();
const pagePaths = () =>
  context
    .pages()
    .map((page) => path(page.url()))
    .sort();
const targetPaths = async (type) => {
  const { targetInfos } = await root.send("Target.getTargets", { filter: [{ type }] });
  return targetInfos.map(({ url }) => path(url)).sort();
};

await observe("a fresh browser", [["about:blank"], 1, []], async () => [
  pagePaths(),
  browser.contexts().length,
  await context.cookies(),
]);

const page = await context.newPage();
const inPage = (name, want, scenario) =>
  observe(name, want, async () => {
    await page.goto(home);
    return scenario();
  });

await inPage("cookies", [["set=b", "user=a"], "user=a; set=b", ["set=b"], ""], async () => {
  await page.evaluate("get('/login')");
  await context.addCookies([{ name: "set", value: "b", url: site }]);
  const seen = [names(await context.cookies()), await page.evaluate("document.cookie")];
  await context.clearCookies({ name: "user" });
  seen.push(names(await context.cookies()));
  await context.clearCookies();
  return [...seen, await page.evaluate("document.cookie")];
});

await page.goto(home);
await compareOnly("signs of a read console", () => page.evaluate("probeConsole()"));

await inPage("permissions", ["prompt", "granted", 48, "prompt"], async () => {
  const state = () => page.evaluate("permission('geolocation')");
  const seen = [await state()];
  await context.grantPermissions(["geolocation"]);
  await context.setGeolocation({ latitude: 48, longitude: 2 });
  seen.push(await state(), await page.evaluate("latitude()"));
  await context.clearPermissions();
  return [...seen, await state()];
});

// The Puppeteer script accepts this certificate at the same time, in the same Chrome.
await observe("ignoreHTTPSErrors", ["net::ERR_CERT_AUTHORITY_INVALID", "untrusted"], async () => {
  const lenient = await browser.newContext({ ignoreHTTPSErrors: true });
  const seen = [];
  for (const owner of [context, lenient]) {
    const visitor = await owner.newPage();
    seen.push(await visitor.goto(untrusted).then((response) => response.text(), netError));
    await visitor.close();
  }
  await lenient.close();
  return seen;
});

await inPage("interception", ["made up", "failed", "cacheable"], async () => {
  await context.route("**/answered", (route) => route.fulfill({ body: "made up" }));
  await context.route("**/aborted", (route) => route.abort());
  await context.route("**/rewritten", (route) => route.continue({ url: `${site}/cacheable` }));
  const seen = await page.evaluate("Promise.all(['answered', 'aborted', 'rewritten'].map(get))");
  await context.unrouteAll();
  return seen;
});

// The script and the route take effect only if the popup waits for its debugger.
await context.addInitScript("window.prepared = true");
for (const [selector, hasOpener] of [
  ["#popup", true],
  ["#link-blank", false],
]) {
  const want = [
    "Routed",
    true,
    hasOpener,
    ["/compare/", "/popup.html", "about:blank"],
    ["/compare/", "about:blank"],
  ];
  await inPage(`popup from ${selector}`, want, async () => {
    await context.route("**/popup.html", (route) =>
      route.fulfill({ contentType: "text/html", body: "<title>Routed</title>" }),
    );
    const [popup] = await Promise.all([page.waitForEvent("popup"), page.click(selector)]);
    await popup.waitForURL("**/popup.html");
    const seen = [
      await popup.title(),
      await popup.evaluate("prepared"),
      await popup.evaluate("!!opener"),
      pagePaths(),
    ];
    await popup.close();
    await context.unrouteAll();
    return [...seen, pagePaths()];
  });
}

await inPage("out-of-process iframe", ["localhost", true, ["/compare/"], "iframe"], async () => {
  await page.evaluate((url) => addFrame(url), crossSiteHome);
  const frame = page.frames()[1];
  await frame.waitForURL(crossSiteHome);
  const session = await context.newCDPSession(frame);
  return [
    await frame.evaluate("location.hostname"),
    await frame.evaluate("prepared"),
    await targetPaths("iframe"),
    (await session.send("Target.getTargetInfo")).targetInfo.type,
  ];
});

await inPage("dedicated worker", ["dedicated", "/compare/worker.js"], async () => {
  const [worker, said] = await Promise.all([page.waitForEvent("worker"), page.evaluate("startWorker()")]);
  return [said, await worker.evaluate("location.pathname")];
});

await inPage("shared worker", [1, ["/compare/shared.js"]], async () => [
  await page.evaluate("startSharedWorker()"),
  await targetPaths("shared_worker"),
]);

await inPage("screenshot and animation frames", ["visible", "640x480 rgb(4,5,6)"], async () => {
  await page.setViewportSize({ width: 640, height: 480 });
  return [
    await page.evaluate("paint('rgb(4,5,6)')"),
    await page.evaluate((png) => summarize(png), (await page.screenshot()).toString("base64")),
  ];
});

await inPage("PDF", ["%PDF-", 2], async () => {
  await page.setContent("<p style='break-after: page'>one<p>two");
  return pdfSummary(await page.pdf());
});

await inPage("newContext", [2, "", ["user=a"], report, ["default=1"], 1, true], async () => {
  await page.evaluate("document.cookie = 'default=1; path=/'");
  const extra = await browser.newContext();
  const stranger = await extra.newPage();
  await stranger.goto(home);
  const seen = [browser.contexts().length, await stranger.evaluate("document.cookie")];
  await stranger.evaluate("get('/login')");
  const [download] = await Promise.all([next(stranger, "download"), stranger.click("#download")]);
  seen.push(names(await extra.cookies()), await readFile(await download.path(), "utf8"));
  await extra.close();
  return [...seen, names(await context.cookies()), browser.contexts().length, stranger.isClosed()];
});

await inPage("newCDPSession", [42, "page", "Compare"], async () => {
  const session = await context.newCDPSession(page);
  const { result } = await session.send("Runtime.evaluate", { expression: "6 * 7" });
  const { targetInfo } = await session.send("Target.getTargetInfo");
  await session.detach();
  return [result.value, targetInfo.type, await page.title()];
});

await inPage("newBrowserCDPSession", ["1.3", ["/compare/", "about:blank"]], async () => [
  (await root.send("Browser.getVersion")).protocolVersion,
  await targetPaths("page"),
]);

let downloads = 0;
page.on("download", () => downloads++);
const clickInFrame = async (url) => {
  await page.evaluate((url) => addFrame(url), url);
  await page.frameLocator("iframe").locator("#download").dispatchEvent("click");
};
for (const [source, start] of Object.entries({
  "a link": () => page.click("#download"),
  "a same-process iframe": () => clickInFrame(`${home}?frame`),
  "an out-of-process iframe": () => clickInFrame(crossSiteHome),
  "a target=_blank link": () => page.click("#download-blank"),
})) {
  await inPage(`download from ${source}`, ["report.txt", report], async () => {
    const [download] = await Promise.all([page.waitForEvent("download"), start()]);
    return [download.suggestedFilename(), await readFile(await download.path(), "utf8")];
  });
}
await observe("downloads heard of", 4, async () => downloads);

// Last, because the worker takes over the page's requests.
await inPage("service worker", ["served", "/compare/service.js", true], async () => {
  const [worker, said] = await Promise.all([
    context.waitForEvent("serviceworker", (worker) => worker.url().startsWith(site)),
    page.evaluate("startServiceWorker()"),
  ]);
  return [said, await worker.evaluate("location.pathname"), await page.evaluate("stopServiceWorker()")];
});

await browser.close();
console.log("end");
