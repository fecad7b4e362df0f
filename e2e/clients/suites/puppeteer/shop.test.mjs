// An ordinary suite: nothing in it knows where its browser is.
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer";
import { content, digest, serve } from "../app/server.mjs";

const site = "http://localhost:3000";
let server, browser, page;

before(async () => {
  server = await serve(3000, "puppeteer");
  browser = await puppeteer.launch({ args: ["--no-sandbox"] });
});

after(async () => {
  await browser?.close();
  server.close().closeAllConnections();
});

beforeEach(async () => {
  process.chdir(mkdtempSync(`${tmpdir()}/shop`));
  page = await browser.newPage();
  page.setDefaultTimeout(80_000);
  await page.goto(site);
});

afterEach(async () => {
  await page.close();
  rmSync(process.cwd(), { recursive: true });
});

const result = async () => (await page.waitForFunction("result.value")).jsonValue();

function write(name) {
  writeFileSync(name, content(name, 300_000));
  return `${name} ${digest(content(name, 300_000))}`;
}

async function waitForFile(name) {
  for (const deadline = Date.now() + 80_000; !readdirSync(".").includes(name); await sleep(20)) {
    assert.ok(Date.now() < deadline, `${name} has not arrived`);
  }
  return digest(readFileSync(name));
}

test("is served by its own dev server", async () => {
  assert.equal(await page.evaluate(async () => (await fetch("/owner")).json()), "puppeteer");
});

test("fills in a form", async () => {
  await page.type("#name", "Ada");
  await page.click("#greet");
  assert.equal(await result(), "Hello, Ada");
});

test("opens a popup", async () => {
  await page.click("a");
  const popup = await (await browser.waitForTarget((target) => target.url().endsWith("?popup"))).page();
  await popup.waitForSelector("h1");
  assert.equal(await popup.title(), "Shop");
  await popup.close();
});

test("uploads by a relative path", async () => {
  const want = write("local.csv");
  await (await page.$("#one")).uploadFile("./local.csv");
  assert.equal(await result(), want);
});

test("uploads through the file chooser", async () => {
  const want = `${write("a.txt")}; ${write("b.txt")}`;
  const [chooser] = await Promise.all([page.waitForFileChooser(), page.click("#many")]);
  await chooser.accept(["a.txt", "b.txt"]);
  assert.equal(await result(), want);
});

test("drops a file", async () => {
  const want = write("dropped.txt");
  const at = await (await page.$("#drop")).clickablePoint();
  const data = { items: [], files: [`${process.cwd()}/dropped.txt`], dragOperationsMask: 1 };
  await page.mouse.dragEnter(at, data);
  await page.mouse.dragOver(at, data);
  await page.mouse.drop(at, data);
  assert.equal(await result(), want);
});

test("has a download by the time that it hears of it", async () => {
  const cdp = await browser.target().createCDPSession();
  const downloadPath = process.cwd();
  await cdp.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, eventsEnabled: true });
  const arrived = new Promise((resolve) => {
    cdp.on("Browser.downloadProgress", ({ state, filePath }) => {
      if (state !== "inProgress") resolve([state, filePath, digest(readFileSync("big.bin"))]);
    });
  });
  await page.evaluate(() => save("/download?name=big.bin&size=8000000"));
  const want = ["completed", `${downloadPath}/big.bin`, digest(content("big.bin", 8_000_000))];
  assert.deepEqual(await arrived, want);
  await cdp.detach();
});

test("finds a download by watching its folder", async () => {
  const cdp = await page.createCDPSession();
  await cdp.send("Page.setDownloadBehavior", { behavior: "allow", downloadPath: process.cwd() });
  await page.evaluate(() => save("/download?name=polled.csv&size=500000"));
  assert.equal(await waitForFile("polled.csv"), digest(content("polled.csv", 500_000)));
});

test("downloads to a context's own folder", async () => {
  const downloadBehavior = { policy: "allow", downloadPath: process.cwd() };
  const context = await browser.createBrowserContext({ downloadBehavior });
  const other = await context.newPage();
  await other.goto(site);
  await other.evaluate(() => save("/download?name=private.csv&size=500"));
  assert.equal(await waitForFile("private.csv"), digest(content("private.csv", 500)));
  await context.close();
});

test("shares its browser with a second connection", async () => {
  const second = await puppeteer.connect({ browserWSEndpoint: browser.wsEndpoint() });
  const urls = (await second.pages()).map((page) => page.url());
  await second.disconnect();
  assert.deepEqual(urls.sort(), ["about:blank", `${site}/`]);
  await page.reload();
  assert.equal(await page.title(), "Shop");
});
