// Hands a session of the fleet at BASE to a person, who is played in the Chrome at ENDPOINT.
// Arguments: BASE TOKEN. With SCREENSHOTS set to a folder, it saves what the person sees there.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { args, endpoint, site } from "./support.mjs";

const [base, token] = args;
const note = "Log in as <b>yourself</b>.\nThe code is on your phone.";
const client = await puppeteer.connect({
  browserWSEndpoint: `${base.replace("http", "ws")}/?token=${token}&cookies=shop`,
  defaultViewport: { width: 1000, height: 600 },
});
const cdp = await client.target().createCDPSession();
const [remote] = await client.pages();
const viewer = await chromium.connectOverCDP(endpoint);

async function open(device) {
  await remote.goto(site);
  await remote.setContent(`<title>Shop</title><h1>Sign in</h1>
    <form action=/sign-in><input name=as style="position:absolute;left:700px;top:400px;width:200px;height:60px"></form>
    <button style="position:absolute;left:100px;top:400px;width:200px;height:60px" onclick="window.open('/popup.html')">Popup</button>`);
  const { url } = await cdp.send("Browserpool.beginHandoff", { note });
  assert.ok(url.startsWith(`${base}/handoff#`), url);
  const page = await viewer.newPage(device);
  page.setDefaultTimeout(60_000);
  page.on("pageerror", assert.ifError);
  await page.goto(`${url}.`); // as at the end of a sentence
  await page.locator(".pictured.in-control canvas[width]").waitFor();
  assert.equal(await page.locator(".task").textContent(), note);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= screen.width));
  return page;
}

async function at(page, x, y) {
  const box = await page.locator("canvas").boundingBox();
  return [box.x + (x / 1000) * box.width, box.y + (y / 600) * box.height];
}

async function logIn(page, name) {
  const loaded = remote.waitForNavigation({ timeout: 60_000 });
  await page.keyboard.type(name);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  await page.keyboard.press("Enter");
  await loaded;
  assert.equal(remote.url(), `${site}/sign-in?as=${name}`);
}

const heading = (page, name) => page.getByRole("heading", { name }).waitFor();

const desktop = await open({ viewport: { width: 1280, height: 800 } });
await desktop.mouse.click(...(await at(desktop, 200, 430)));
await desktop.locator(".address", { hasText: "popup.html" }).waitFor();
await (await client.pages()).at(-1).close();
await desktop.locator(".pictured .address", { hasNotText: "popup.html" }).waitFor();
await desktop.waitForFunction(() => document.querySelector("canvas").width === 1000);
await desktop.mouse.click(...(await at(desktop, 800, 430)));
await logIn(desktop, "desktop");
await cdp.send("Browserpool.endHandoff");
await heading(desktop, "The browser was taken back");

const phone = await open({ viewport: { width: 390, height: 750 }, hasTouch: true, isMobile: true });
await phone.touchscreen.tap(...(await at(phone, 800, 430)));
await logIn(phone, "phone");
assert.equal((await cdp.send("Browserpool.getHandoff")).state, "open");
await phone.getByRole("button", { name: "Hand back" }).tap();
await heading(phone, "Handed back");
assert.equal((await cdp.send("Browserpool.getHandoff")).state, "handed_back");
await phone.reload();
await heading(phone, "This link no longer works");
if (process.env.SCREENSHOTS) await phone.screenshot({ path: `${process.env.SCREENSHOTS}/used.png` });

await client.close();
await viewer.close();
