// Looks for jobs and watches among hundreds, in the Chrome at ENDPOINT. e2e/jobs/lists_test.go says what the node has.
// Arguments: BASE PATHS_AS_JSON [FOLDER_FOR_SCREENSHOTS]
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args } from "./support.mjs";

const [base, encoded, folder] = args;
const paths = JSON.parse(encoded);
const { page, button, link, field, region, look, finish } = await openViewer(/status of 40[04]/, folder);

const open = (address) => page.goto(`${base}/dashboard#${address}`);
const texts = (selector) => () => page.locator(selector).allTextContents();
const names = texts("td a.name");
const firstName = async () => (await names())[0];
const count = async () => (await texts(".card-head .count")())[0];
const pictures = page.getByRole("img", { name: "Screenshot" });
const refreshed = async () => {
  for (const _ of [1, 2]) await page.waitForResponse(/dashboard\/state/);
};
async function search(label, words) {
  await field(label).fill(words);
  await page.keyboard.press("Enter");
}
async function saved(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
  return readFile(await download.path());
}

// The view is in the address.
await open("/watches");
await eventually(count, "302");
await button("Older").click();
await eventually(firstName, "Shop 199");
assert.equal(await page.evaluate(() => scrollY), 0);
await button("Older").click();
await link("Shop 050").click();
await page.getByText("It has not run yet").waitFor();
await page.goBack();
await eventually(firstName, "Shop 099");
await page.reload();
await button("Newer").click();
await eventually(firstName, "Shop 199");

await field("Name, address or ID").pressSequentially("SHOP 0");
await refreshed();
await page.keyboard.type(" /page/42\n");
await eventually(names, ["Shop 042"]);
await eventually(count, "1 of 302");
await link("Shop 042").click();
await button("Delete").click();
await button("Delete watch").click();
await page.getByText("Nothing matches").waitFor();
await link("Clear").click();

// A failure is told of on the first page, and beside a change.
await link("1 with failures").click();
await eventually(names, ["Mixed"]);
await eventually(texts("td .pill"), ["changed", "1 failed"]);
await look("watches-failed");
await link("Mixed").click();
await eventually(texts(".run .card-head .pill"), ["changed", "1 failed"]);
await button("Show the whole").waitFor();
assert.equal(await page.getByText("The last line").count(), 0);
assert.match(`${await saved("Save diff")}`, /\+The last line/);
await button("Show the whole").click();
await page.getByText("The last line").waitFor();
await button("1 failed").click();
await page.reload();
await eventually(texts(".page-head .pill"), ["failed"]);
await look("run-failed");
await field("Runs").selectOption("changed");
await eventually(texts(".history .pill"), ["changed", "1 failed"]);

await open(paths.recovered);
await eventually(texts(".history .pill"), ["unchanged", "failed", "baseline"]);
await eventually(texts(".run .card-head .pill"), ["unchanged"]);
await page.getByRole("link", { name: /\d failed$/ }).click();
await pictures.waitFor();

await open("/jobs?state=sideways");
await page.getByText(/This must be one of queued/).waitFor();
await field("State").selectOption({ label: "Done" });
await eventually(count, "304 of 306");
await search("Name, address, label or ID", "nightly");
await eventually(names, ["Nightly login"]);
await link("Nightly login").click();
await eventually(
  () => region("Screenshots").locator("strong").allTextContents(),
  ["Screenshot 1", "receipt"],
);
await eventually(() => pictures.count(), 2);
await look("script");

await link("Jobs").click();
await link("1 with failures").waitFor();
await look("jobs-many");
await link("1 with failures").click();
await eventually(texts("td .pill.bad"), ["partly failed"]);
await page.getByRole("link", { name: /and 3 more/ }).click();
await eventually(texts(".heading .pill.bad"), ["partly failed"]);
await pictures.waitFor();
await look("partly");
await link("Show the 3 failed").click();
await eventually(texts("td.place"), ["1", "3", "4"]);

await open(paths.long);
await search("Address or error", "slow?1");
await eventually(count, "111 of 250");
await button("Next").click();
await page.reload();
await eventually(() => page.locator("td.place").count(), 11);

for (const kind of ["jpeg", "webp"]) {
  await open(paths[kind]);
  await page.getByText(paths[kind].split("/")[2]).waitFor();
  await page.getByText("600 × 400 pixels").waitFor();
}

// A tall picture stays where it was scrolled to, and can be had whole.
await open(paths.tall);
await page.getByText("600 × 9,000 pixels, cut after 8,000").waitFor();
await pictures.evaluate((box) => box.scrollTo(0, 700));
await refreshed();
assert.equal(await pictures.evaluate((box) => box.scrollTop), 700);
await look("tall");
assert.equal((await saved("Save image")).readUInt32BE(20), 9000);
await button("Show the whole").click();
const lastPixel = (canvas) => [...canvas.getContext("2d").getImageData(0, canvas.height - 1, 1, 1).data];
await eventually(() => page.locator("canvas").last().evaluate(lastPixel), [255, 0, 0, 255]);

// The job ends while the question is open.
let answer;
const asked = new Promise((resolve) => {
  answer = resolve;
});
const slow = createServer((_, response) => asked.then(() => response.end("At last"))).listen(0, "127.0.0.1");
await once(slow, "listening");
const data = { url: `http://127.0.0.1:${slow.address().port}/` };
const { id } = await (await page.request.post(`${base}/jobs`, { data })).json();
await open(`/jobs/${id}`);
await button("Cancel job").click();
answer();
await eventually(texts(".heading .pill"), ["done"]);
await button("Stop it").click();
await page.getByText("The job had already ended, with 1 of 1 page done. Nothing was cancelled.").waitFor();
slow.close().closeAllConnections();

await finish();
console.log("done");
