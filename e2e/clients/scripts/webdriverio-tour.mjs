// WebdriverIO on its defaults, which include BiDi. It sends its user and key only when it asks for a session.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { remote } from "webdriverio";

const [hub, site] = [new URL(process.argv[2]), process.argv[3]];
const browser = await remote({
  hostname: hub.hostname,
  port: Number(hub.port),
  user: hub.username,
  key: hub.password,
  logLevel: "error",
  waitforTimeout: 60_000,
  capabilities: { browserName: "chrome", "se:name": "WebdriverIO", "se:downloadsEnabled": true },
});
try {
  assert.ok(browser.isBidi && browser.isChromium);
  await browser.url(site);
  await browser.$("#name").setValue("pool");
  await browser.$("#greet").click();
  assert.equal(await browser.$("#greeting").getText(), "Hello, pool");

  (await browser.mock(`${site}/cacheable`)).respond("mocked", { fetchResponse: false });
  assert.equal(await browser.execute(async () => (await fetch("/cacheable")).text()), "mocked");
  await browser.mockRestoreAll();

  writeFileSync(`${tmpdir()}/note.txt`, "a note");
  await browser.execute(() => document.body.insertAdjacentHTML("beforeend", "<input id=file type=file>"));
  await browser.$("#file").addValue(await browser.uploadFile(`${tmpdir()}/note.txt`));
  assert.equal(await browser.execute(() => document.querySelector("#file").files[0].text()), "a note");

  await browser.$("#download").click();
  await browser.waitUntil(async () => (await browser.getDownloadableFiles()).names.includes("report.txt"));
  await browser.downloadFile("report.txt", tmpdir());
  assert.equal(readFileSync(`${tmpdir()}/report.txt`, "utf8"), "quarterly figures");

  await browser.newWindow(`${site}/popup.html`);
  assert.equal((await browser.getWindowHandles()).length, 2);
} finally {
  await browser.deleteSession();
}
console.log("toured");
