// Logs in and saves a storageState. After a line of input, it checks that another one is logged in.
// Arguments: FILE_TO_SAVE FILE_TO_LOAD
import assert from "node:assert/strict";
import { once } from "node:events";
import { chromium } from "playwright-core";
import { args, endpoint, site } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
const first = await browser.newPage();
await first.goto(`${site}/sign-in`);
await first.evaluate(() => {
  localStorage.theme = "dark";
  return cookieStore.set({ name: "chips", value: "1", sameSite: "none", partitioned: true });
});
const saved = await first.context().storageState({ path: args[0] });
console.log("saved");
await once(process.stdin, "data");

const second = await browser.newPage({ storageState: args[1] });
assert.equal(await (await second.goto(`${site}/who`)).text(), "s3cret");
const byName = (a, b) => a.name.localeCompare(b.name);
assert.deepEqual((await second.context().cookies()).sort(byName).slice(1), saved.cookies.sort(byName));
await browser.close();
