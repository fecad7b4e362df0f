// Uses the dashboard as an operator would, in the Chrome at ENDPOINT. The fleet at BASE has room for two sessions.
// Arguments: BASE ADMIN_TOKEN CLIENT_TOKEN HOSTING_NODE
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { eventually } from "./dashboard-viewer.mjs";
import { args, endpoint, site } from "./support.mjs";

const [base, adminToken, clientToken, host] = args;
const patience = 60_000;
const markup = "<img src=x onerror=alert(1)><b>bold</b>";

function connect(token, session) {
  const browserWSEndpoint = `${base.replace("http", "ws")}/?${new URLSearchParams({ token, session })}`;
  return puppeteer.connect({ browserWSEndpoint, defaultViewport: { width: 1600, height: 1000 } });
}

// The session's page is larger than the viewer's window, so every point is scaled.
const client = await connect(clientToken, "login");
const [other] = await client.pages();
await other.goto(site);
const remote = await client.newPage();
await remote.emulateTimezone("Asia/Tokyo");
await remote.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
const form = `<body style="margin:0;height:3000px;background:rgb(0,0,255)">
  <input style="position:absolute;left:1200px;top:700px;width:200px;height:40px">
  <button style="position:absolute;left:300px;top:800px;width:40px;height:40px"
    onclick="if (confirm('<i>Sure?</i>')) document.body.style.background = 'rgb(255,0,0)'"></button>
  <script>document.title = ${JSON.stringify(markup)}</script>`;
await remote.goto(`data:text/html,${form}`);
await remote.setOfflineMode(true);
const settings = () =>
  remote.evaluate(() =>
    [
      innerWidth,
      navigator.onLine,
      new Date(0).getHours(),
      matchMedia("(prefers-color-scheme: dark)").matches,
    ].join(),
  );
const typed = () => remote.$eval("input", (input) => input.value);
assert.equal(await settings(), "1600,false,9,true");
const admins = await connect(adminToken, "nightly");

const viewer = await chromium.connectOverCDP(endpoint);
const page = await viewer.newPage({ viewport: { width: 1280, height: 900 } });
page.setDefaultTimeout(patience);
const faults = [];
const addresses = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on(
  "console",
  (line) => line.type() === "error" && !line.text().includes("401") && faults.push(line.text()),
);
page.on("request", (request) => addresses.push(request.url()));
page.on("websocket", (socket) => addresses.push(socket.url().replace("ws", "http")));
const button = (name) => page.getByRole("button", { name, exact: true });
const region = (name) => page.getByRole("region", { name, exact: true });
const link = (name) => page.getByRole("link", { name, exact: true });

async function signIn(token) {
  await page.getByLabel("Access token").fill(token);
  await page.keyboard.press("Enter");
}

// Signing in. A query and a trailing slash are dropped.
const response = await page.goto(`${base}/dashboard/?token=pasted`);
assert.equal(page.url(), `${base}/dashboard`);
assert.match(response.headers()["content-security-policy"], /^default-src 'none'/);
await signIn("wrong");
await page.getByText("does not know that access token").waitFor();
await signIn(adminToken);

// The queue is in order, and the charts move.
const waiters = [];
for (const name of ["zebra", "aardvark"]) {
  waiters.push(connect(clientToken, name).catch(() => "refused"));
  await region("Queue").getByText(name).waitFor();
}
assert.deepEqual(await region("Queue").locator(".name").allTextContents(), ["zebra", "aardvark"]);
await page.getByRole("img", { name: "Queue depth over 5 min, with a peak of 2" }).waitFor();
await page.getByRole("img", { name: "Sessions over 5 min, with a peak of 2" }).waitFor();
await page.getByRole("img", { name: /^Wait time .* peak of [1-9]/ }).waitFor();
await page.getByRole("img", { name: /^Request rate .* peak of [1-9]/ }).waitFor();
console.log("saw the queue");

// A waiter is ended by keyboard alone. The focus outlasts a refresh.
await button("End aardvark").focus();
await page.waitForResponse(/dashboard\/state/);
for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key);
assert.equal(await waiters[1], "refused");

// Each session has what it uses, and its page's title and address as text, with nothing that moves other text.
const usage = region("Running").getByRole("row", { name: /^login/ });
await usage.getByText(/^\d+ MiB$/).waitFor();
await usage.getByText(/^\d+\.\d s$/).waitFor();
await usage.getByText(markup, { exact: true }).waitFor();
const [nightly] = await admins.pages();
await nightly.goto(`${site}/?${"a".repeat(500)}`);
await nightly.evaluate(() => {
  document.title = "txt.\u202eexe";
});
await region("Running").getByText("txt.\ufffdexe", { exact: true }).waitFor();
await region("Running")
  .getByText(/\?a+…$/)
  .waitFor();
assert.equal(await page.locator("main :is(img, b)").count(), 0);
console.log("saw the sessions");

// The live view shows the page, and its title and address as text.
await link("login").click();
const canvas = page.locator("canvas");
const colour = () =>
  canvas.evaluate((element) => {
    const [red, , blue] = element.getContext("2d").getImageData(5, 5, 1, 1).data;
    return `${red > 200 ? "red" : ""}${blue > 200 ? "blue" : ""}`;
  });
await eventually(colour, "blue");
await button(markup).waitFor();
await page.locator(".facts").getByText(markup, { exact: true }).waitFor();
assert.match(await page.locator(".address").textContent(), /^data:text\/html,<body /);
assert.equal(await page.locator("main :is(img, b, input)").count(), 0);

async function clickAt(x, y) {
  const box = await canvas.boundingBox();
  assert.ok(box.width < 1200);
  await page.mouse.click(box.x + (x * box.width) / 1600, box.y + (y * box.height) / 1000);
}

// Input reaches the page only after a takeover.
await remote.focus("input");
await page.keyboard.type("ignored");
await clickAt(320, 820);
await remote.$eval("input", (input) => input.blur());
await button("Take control").click();
await clickAt(1300, 720);
await page.keyboard.type("wrong");
await page.keyboard.press("Control+a");
await page.keyboard.type("Ada L!x");
await page.keyboard.press("Backspace");
await page.keyboard.insertText(" é漢");
await eventually(typed, "Ada L! é漢");
await clickAt(320, 820);
await page.getByText("<i>Sure?</i>", { exact: true }).waitFor();
await button("OK").click();
await eventually(colour, "red");
await canvas.hover();
await page.mouse.wheel(0, 200);
await eventually(() => remote.evaluate(() => scrollY), 200);
await page.keyboard.press("Shift+Escape");
await button("Take control").waitFor();
await remote.evaluate(() => document.body.style.setProperty("background", "rgb(0,0,255)"));
await eventually(colour, "blue");

// Looking at another page leaves the first as its client set it up.
await button("Fixture").click();
await eventually(colour, "redblue");
assert.equal(await settings(), "1600,false,9,true");
assert.equal((await client.pages()).length, 2);

// A name from the address bar is text too.
await page.goto(`${base}/dashboard#/sessions/ci/${encodeURIComponent(markup)}`);
await page.getByRole("heading", { name: markup }).waitFor();
await page.getByText("This session is not running").waitFor();

// The other node is drained and resumed, and its browser recycled.
await link("Nodes").click();
await button(`Drain ${host}`).click();
await button("Drain node").click();
await region(host).getByText("draining", { exact: true }).waitFor();
await button(`Resume ${host}`).click();
await region(host).getByText("serving", { exact: true }).waitFor();
await button(`Recycle b1 on ${host}`).click();
await button("Recycle browser").click();
await region(host).getByText("retiring", { exact: true }).waitFor();

// Nor did leaving the view change it, and a second visit shows the page again.
assert.equal(await settings(), "1600,false,9,true");
await link("Overview").click();
await link("login").click();
await eventually(colour, "blue");

// Ending a session serves the queue, and is listed with its reason.
await link("Sessions").click();
await button("End nightly").click();
await button("End session").click();
await region("Recent endings")
  .getByRole("row", { name: /nightly ops deleted/ })
  .waitFor();
await eventually(() => admins.connected, false);
await region("Running").getByText("zebra").waitFor();
await page.getByRole("searchbox").fill("ZEB");
assert.deepEqual(await page.locator("main .name").allTextContents(), ["zebra"]);

// A client sees its own alone, and it fits a phone.
await page.getByRole("button", { name: "Sign out" }).click();
await page.setViewportSize({ width: 360, height: 740 });
await signIn(clientToken);
await link("Overview").click();
await region("Wait time").waitFor();
assert.deepEqual(await page.locator("main .name").allTextContents(), ["login", "zebra"]);
assert.equal(await link("Nodes").count(), 0);
assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth), 0);

assert.deepEqual(faults, []);
assert.deepEqual(
  addresses.filter((address) => !address.startsWith(`${base}/`) || address.includes("s3cret")),
  [],
);
await Promise.all([client.disconnect(), (await waiters[0]).disconnect(), viewer.close()]);
console.log("done");
