// Uses the form of a watch, in the Chrome at ENDPOINT. The node at BASE has no watches.
// Arguments: BASE PART [FOLDER_FOR_SCREENSHOTS]
import assert from "node:assert/strict";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args, site } from "./support.mjs";

const [base, part, folder] = args;
const { page, button, field, region, look, finish } = await openViewer(/Failed to load resource/, folder);
const shop = `${site}/shop`;

async function api(method, route, body) {
  const response = await fetch(`${base}/${route}`, { method, body: JSON.stringify(body) });
  assert.ok(response.ok, `${method} ${route}: ${response.status}`);
  return response.json();
}

const open = (route) => page.goto(`${base}/dashboard#/${route}`);
const saved = () => page.waitForURL(/#\/watches\/\w+/);
const names = async () => (await api("GET", "watches")).watches.map((watch) => watch.name);

async function expectMark(label, words) {
  await eventually(() => field(label).getAttribute("aria-invalid"), "true");
  const [focused, why] = await field(label).evaluate((input) => [
    input === document.activeElement,
    document.getElementById(input.getAttribute("aria-describedby").split(" ")[0]).textContent,
  ]);
  assert.ok(focused, label);
  assert.match(why, words);
  assert.doesNotMatch(why, /field "|option "|startAt|gotoOptions|\dm0s| --[a-z]|\/docs|"html"|"webhook"/);
}

// The server gets the next such request, and the page gets no answer.
function loseAnswer(pattern) {
  const lose = async (route) => {
    await route.fetch();
    await route.abort();
  };
  return page.route(pattern, lose, { times: 1 });
}

async function refusals() {
  await open("add-watch");
  await button("Add watch").click();
  await expectMark("Pages", /needs a page; give its address/);
  await field("Pages").fill(shop);
  for (const [label, wrong, words] of [
    ["Pages", `${shop} ${shop}`, /looks like two addresses/],
    ["Pages", `${shop}\nkettle`, /^"kettle" is not a web address; write it like/],
    ["Name", "n".repeat(201), /up to 200 characters/],
    ["Ignore these elements", "aside\n//p[", /"\/\/p\[" is not a valid selector/],
    ["Ignore this text", "(", /put a \\ before/],
    ["Time limit", "-1", /number of seconds from 0/],
    ["Wait for this element", "p:contains(x)", /CSS has no :contains\(\)/],
    ["Schedule", "5s", /5 s apart; choose 1 min or more/],
    ["Time zone", "Mars", /write it like Europe\/Berlin/],
    ["Counted from", "soon", /write it like 2027/],
    ["Email", "ann@example.com", /cannot send mail; use “Webhook”, or ask/],
    ["Webhook", "hook", /begins with https/],
    ["Runs to keep", "1.5", /whole number from 1 to 1,000/],
    ["Device", "Toaster", /such as "iPhone 15"/],
    ["Profile", "my profile", /it must be/],
    ["Cookie jar", "my jar", /it must be/],
    ["Only these elements", "div[[", /"div\[\[" is not a valid selector/],
  ]) {
    const right = await field(label).inputValue();
    await field(label).fill(wrong);
    await button("Add watch").click();
    await expectMark(label, words);
    if (wrong === "div[[") await look("form-refused");
    await field(label).fill(right);
    assert.equal(await page.locator("[aria-invalid]").count(), 0);
  }
  await field("Time limit").fill("45");
  await field("Wait for this element").fill("h1");
  await field("Extra wait").fill("0.1");
  await button("Add watch").click();
  await saved();
  const { watches } = await api("GET", "watches");
  assert.deepEqual(
    watches.map((watch) => watch.request),
    [
      {
        gotoOptions: { timeout: 45000 },
        waitForSelector: { selector: "h1", timeout: 45000 },
        waitForTimeout: 100,
      },
    ],
  );
}

async function preview() {
  const text = () => region("Text that is compared").textContent();
  const picked = () => page.locator(".picker code").textContent();
  await open("add-watch");
  await field("Pages").fill(shop);
  await field("Ignore this text").fill("Seen by \\d+ people");
  await field("Only these elements").fill(".gone");
  await button("Preview").click();
  await page.getByText(/Nothing on the page matches ".gone". Pick the element again/).waitFor();
  await field("Only these elements").fill("");
  await page.getByText("The form has changed since this preview").waitFor();

  // The price is in the page's top right corner.
  const canvas = page.locator(".picker canvas");
  const { width } = await canvas.boundingBox();
  const scale = width / (await canvas.evaluate((one) => one.width));
  await canvas.click({ position: { x: width - 250 * scale, y: 10 }, force: true });
  assert.equal(await picked(), "#consent"); // and not the smaller element behind it
  const corner = { position: { x: width - 20, y: 10 }, force: true };
  await canvas.hover(corner);
  await eventually(() => page.locator("rect.hovered").getAttribute("height"), "40");
  await canvas.click(corner);
  assert.equal(await picked(), ".price");
  await button("Wider").click();
  assert.equal(await picked(), "#offer");
  await button("Watch this").click();
  await eventually(text, "24.99\n<b>Three left</b>\n");
  await button("Narrower").click();
  assert.equal(await picked(), ".price");
  await field("The page").press("ArrowDown");
  assert.equal(await picked(), "#offer p");
  await button("Ignore this").press("Enter");
  await eventually(text, "24.99\n");
  assert.equal(await field("Only these elements").inputValue(), "#offer");
  assert.equal(await page.evaluate(() => window.ran), undefined);
  await look("form-preview");
  assert.deepEqual(await names(), []);
}

async function saving() {
  for (const [name, press] of [
    ["First", "Add watch"],
    ["Second", "Save the changes to it"],
  ]) {
    await open("add-watch");
    await field("Pages").fill(shop);
    await field("Counted from").fill("2199-01-01");
    await field("Name").fill("First");
    await loseAnswer("**/watches");
    await button("Add watch").click();
    await page.getByText("It is safe to press “Add watch” again").waitFor();
    await field("Name").fill(name);
    if (name !== "First") await button("Add watch").click();
    await button(press).click();
    await saved();
  }
  assert.deepEqual(await names(), ["Second", "First"]);

  // The form is opened during an outage.
  const { id } = await api("POST", "watches", { url: shop, paused: true, request: { bestAttempt: true } });
  const route = `watches/${id}`;
  await page.route(`**/${route}`, (request) => request.abort());
  await open(`edit-watch/${id}`);
  await page.getByText("The server did not answer").waitFor();
  await page.unroute(`**/${route}`);
  await field("Name").fill("Mine");
  await field("Extra wait").fill("2");
  await field("Ignore these elements").fill("nav");

  await api("PATCH", route, { name: "Theirs", schedule: "weekly", ignore: "aside" });
  await button("Save").click();
  await expectMark("Name", /Someone else has changed this to “Theirs”/);
  await page
    .getByText("Not saved: someone else has changed “Name”, “Ignore these elements” and “Schedule”")
    .waitFor();
  assert.equal((await api("GET", route)).name, "Theirs");
  await look("form-conflict");

  // A save whose answer is lost is no conflict with itself.
  await loseAnswer(`**/${route}`);
  await button("Save").click();
  await page.getByText("It is safe to press “Save” again").waitFor();
  await button("Save").click();
  await saved();
  const { name, schedule, request, ignore } = await api("GET", route);
  assert.deepEqual(ignore, ["nav", "aside"]);
  assert.deepEqual(
    [name, schedule, request],
    ["Mine", "weekly", { bestAttempt: true, waitForTimeout: 2000 }],
  );
}

await { refusals, preview, saving }[part]();
await finish();
console.log("done");
