// Records a session with logs and video on the node at BASE, and replays it in the dashboard.
// Arguments: BASE TOKEN FOLDER_FOR_SCREENSHOTS
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import puppeteer from "puppeteer-core";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args, site } from "./support.mjs";

const [base, token, folder] = args;
const markup = "<img src=x onerror=alert(1)>";
const get = (route) => fetch(`${base}/${route}`, { headers: { Authorization: `Bearer ${token}` } });

// Paints the page for some frames, and then logs the colour.
async function paint(tab, colour) {
  await tab.evaluate(async (colour) => {
    document.documentElement.style.background = colour;
    for (let frame = 0; frame < 60; frame++) {
      document.body.textContent = `Frame ${frame}`;
      await new Promise(requestAnimationFrame);
    }
    console.warn(`all ${colour}`);
  }, colour);
}

const client = await puppeteer.connect({
  browserWSEndpoint: `${base.replace("http", "ws")}/?token=${token}&session=checkout&record=logs,video&label=build:812`,
});
const [first] = await client.pages();
await first.goto(site);
await paint(first, "red");
await paint(first, "blue");
await first.addScriptTag({
  content: `function pay() { throw new Error(${JSON.stringify(markup)}); } pay();`,
});
const second = await client.newPage();
await second.goto(`${site}/?second`);
await paint(second, "lime");
// More than a timeline keeps, and more rows than the list has at once.
await second.evaluate(() => {
  for (let i = 0; i < 700; i++) console.log(`line ${i}`);
});
const root = await client.target().createCDPSession();
await Promise.allSettled(Array.from({ length: 1010 }, (_, i) => root.send(`Nothing.here${i}`)));
const { id } = await root.send("Browserpool.getRecord");
await client.close();

const { page, button, region, field, signIn, look, finish } = await openViewer(/status of 401/, folder);
await page.goto(`${base}/dashboard#/history/${id}`);
await signIn(token);
await region("This record is incomplete").getByText("The timeline keeps its first").waitFor();
const { files } = await (await get(`records/${id}`)).json();
const { entries } = await (await get(`records/${id}/files/console.json`)).json();
const video = page.locator("video");
const row = (text) => region("Timeline").getByRole("listitem").filter({ hasText: text });
const current = () => page.locator(".events [aria-current] bdi").allTextContents();
const colour = () =>
  video.evaluate((element) => {
    const context = new OffscreenCanvas(10, 10).getContext("2d");
    context.drawImage(element, 0, 0, 10, 10);
    const pixel = context.getImageData(5, 8, 1, 1).data;
    return ["red", "lime", "blue"].filter((_, channel) => pixel[channel] > 160).join();
  });

async function expectAt(text) {
  const entry = entries.find((one) => one.text === text);
  const file = files.find((one) => one.page === entry.page);
  const wanted = (Date.parse(entry.at) - Date.parse(file.startedAt)) / 1000;
  assert.ok(wanted > 0.5);
  await page.getByRole("button", { name: `Page ${entry.page}`, pressed: true }).waitFor();
  await eventually(
    () =>
      video.evaluate(
        (element, wanted) => Math.abs(element.currentTime - Math.min(wanted, element.duration)) < 0.002,
        wanted,
      ),
    true,
  );
  assert.deepEqual(await current(), [text]);
}

// A busy node may miss a colour that passes, but not the one that stays. The ending belongs to no page.
async function expectLastColour(wanted) {
  // The list follows a video that plays, and may have done so to its last stretch.
  await video.evaluate(
    (element) =>
      element.paused ||
      new Promise((resolve) => {
        element.addEventListener("pause", () => resolve(), { once: true });
        element.pause();
      }),
  );
  await field("Filter events").fill("");
  if (await button("Last").isEnabled()) await button("Last").click();
  await row("browser_closed").click();
  await eventually(colour, wanted);
  await field("Filter events").fill("ALL ");
}

// A click moves the video. So does Enter, here to another page's.
await row("all red").click();
await expectAt("all red");
await row(markup).getByText("Stack").click();
await row(markup).getByText(/pay/).waitFor();
assert.equal(await page.locator("main img").count(), 0);
await look("replay");
await field("Filter events").fill("ALL ");
await eventually(() => page.locator(".events bdi").allTextContents(), ["all red", "all blue", "all lime"]);
await row("all red").getByRole("button").focus();
for (const _ of ["asked", "drawn"]) await page.waitForResponse(/dashboard\/state/); // which must keep the focus
for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
await expectAt("all lime");
await expectLastColour("lime");

// As it plays, the mark follows the events of its page.
await row("all red").click();
await expectAt("all red");
await video.evaluate((element) => element.play());
await eventually(current, ["all blue"]);
await expectLastColour("blue");

// A long list is shown a stretch at a time, and filtered as a whole.
await field("Filter events").fill("line ");
await page.getByText("1 to 300").waitFor();
await button("Last").click();
await row("line 699").waitFor();
assert.equal(await page.locator(".events li").count(), 100);
await button("Session").click();
await page.getByText("No event matches").waitFor();

async function save(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
  const stored = await (await get(`records/${id}/files/${download.suggestedFilename()}`)).arrayBuffer();
  assert.deepEqual(await readFile(await download.path()), Buffer.from(stored));
  return download.suggestedFilename();
}
assert.equal(await save("Download network.har"), "network.har");

// A browser that lacks the codec is given the file.
await page.route(/page-1/, async (route) => {
  const body = await (await route.fetch()).body();
  await route.fulfill({ body: Buffer.from(body.toString("latin1").replace("V_VP8", "V_NEW"), "latin1") });
});
await page.reload();
await page.getByText("This browser cannot play the video").waitFor();
await page.unrouteAll();
await look("replay-unplayable");
assert.equal(await save("Download the video"), "page-1.webm");
await finish();
console.log("done");
