// Does what needs the runner's disk, with the folder in the third argument, and leaves without closing the browser.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { chromium } from "playwright-core";
import { args, site } from "./support.mjs";

const [folder] = args;
const page = await (await chromium.launch()).newPage();
await page.goto(site);
const [file] = await Promise.all([page.waitForEvent("download"), page.locator("#download").click()]);
await assert.rejects(file.saveAs(`${folder}/saved`), /browserpool-chrome/);
await assert.rejects(file.createReadStream(), /browserpool-chrome/);
await assert.rejects(file.path().then(readFile), /browserpool-chrome/);
await file.delete();

await page.setContent("<a href=/endless download>get</a><input type=file webkitdirectory>");
const [endless] = await Promise.all([page.waitForEvent("download"), page.locator("a").click()]);
await endless.cancel();
assert.equal(await endless.failure(), "canceled");

await assert.rejects(page.setInputFiles("input", folder, { timeout: 0 }), /browserpool-chrome/);
console.log("refused");
process.kill(process.pid, "SIGKILL");
