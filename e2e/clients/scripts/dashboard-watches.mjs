// Uses the dashboard's pages for jobs and watches, in the Chrome at ENDPOINT. The node at BASE has one job.
// Arguments: BASE TOKEN [FOLDER_FOR_SCREENSHOTS]
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { openViewer } from "./dashboard-viewer.mjs";
import { args, site } from "./support.mjs";

const [base, token, folder] = args;
const markup = "<img src=x onerror=alert(1)>";
const { page, button, link, field, signIn, look, finish } = await openViewer(/status of 40[014]/, folder);

await page.goto(`${base}/dashboard`);
await signIn(token);

// A job's HTML is saved as a file, from a blob that no browser would show.
await link("Jobs").click();
await page.getByText("1 of 2, 1 failed").waitFor();
await look("jobs");
await page.getByRole("link", { name: /and 1 more/ }).click();
await page.evaluate(() => {
  const { createObjectURL } = URL;
  URL.createObjectURL = (blob) => {
    window.blobType = blob.type;
    return createObjectURL(blob);
  };
});
const [download] = await Promise.all([
  page.waitForEvent("download"),
  page.getByRole("button", { name: /^Download/ }).click(),
]);
assert.match(download.suggestedFilename(), /-0\.html$/);
assert.match(await readFile(await download.path(), "utf8"), /<h1>Page 1/);
assert.equal(await page.evaluate(() => window.blobType), "application/octet-stream");
await look("job");
await button("Delete").click();
await button("Delete job").click();
await page.getByText("You have no jobs").waitFor();

// The form keeps what was typed through a refresh and a refusal.
await link("Watches").click();
await button("Add a watch").click();
await field("Pages").fill(` ${site}/shop \n\n`);
await field("Name").fill(`Kettle ${markup}`);
await field("Schedule").fill("often");
await field("Email").fill("ann@example.com");
await field("Ignore these elements").fill("aside");
await field("Ignore this text").fill("Seen by \\d+ people");
await page.waitForResponse(/dashboard\/state/);
await button("Add watch").click();
await page.getByText(/"often" will not do/).waitFor();
await look("form");
await field("Schedule").fill("weekly");
await button("Add watch").click();
await page.getByRole("img", { name: "Screenshot" }).waitFor();

console.log("change the page");
await once(process.stdin, "data");
await button("Run now").click();
await page.getByText("2 lines removed, 3 added").waitFor();
await page.locator("table.diff").waitFor();
const rows = await page
  .locator(".diff tbody tr")
  .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
assert.deepEqual(rows, [
  ["Kettle", "Kettle"],
  ["Price: 24.99 with delivery", "Price: 19.99 with delivery"],
  ["Two year guarantee", "Two year guarantee"],
  ["Only three left", markup],
  ["", "Back in stock"],
]);
assert.equal(await page.locator("ins").first().textContent(), "19.99");
assert.equal(await page.locator("main img").count(), 0);
await page.getByText("delivered").waitFor();
await look("watch");
await page.getByRole("link", { name: /baseline/ }).click();
await page.locator("table.diff").waitFor({ state: "detached" });

await button("Edit").click();
assert.equal(await field("Ignore this text").inputValue(), "Seen by \\d+ people");
await field("Name").fill("Kettle");
await button("Save").click();
await button("Pause").click();
await button("Resume").waitFor();
await link("Watches").click();
await page.getByRole("row", { name: /Kettle \S+shop 1 weekly changed .* paused/ }).waitFor();
await look("watches");
await link("Kettle").click();
await button("Delete").click();
await button("Delete watch").click();
await page.getByText("You have no watches").waitFor();

await finish();
console.log("done");
