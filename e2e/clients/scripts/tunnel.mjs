// Connects through browserpool tunnel, with a dev server of its own on the site's port.
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { content, digest, serve } from "../suites/app/server.mjs";
import { endpoint, site } from "./support.mjs";

const { port } = new URL(site);
const server = await serve(Number(port), "tunnel");
process.chdir(tmpdir());
writeFileSync("local.csv", content("local", 100_000));
const whole = `local.csv ${digest(content("local", 100_000))}`;

async function open(query) {
  const browser = await puppeteer.connect({ browserWSEndpoint: `${endpoint}?${query}` });
  return (await browser.pages())[0];
}
async function titleAt(page, host) {
  await page.goto(`http://${host}:${port}/`);
  return page.title();
}

const page = await open(`localhost=${port}`);
const titles = [];
for (const host of ["127.0.0.1", "app.localhost", "localhost"]) titles.push(await titleAt(page, host));
console.log("with the option:", ...titles);
for (const [name, query] of [
  ["without it:", ""],
  ["for another port:", "localhost=3000"],
]) {
  const other = await open(query);
  console.log(name, await titleAt(other, "127.0.0.1"));
  await other.browser().close();
}

const input = await page.$("#one");
await input.uploadFile("./local.csv");
console.log(
  "Puppeteer's upload is whole:",
  (await (await page.waitForFunction("result.value")).jsonValue()) === whole,
);
await input
  .uploadFile("./absent.csv")
  .catch((error) => console.log("a missing file:", error.message.split(": ").pop()));
await page.goto(import.meta.url);
console.log("a file: URL:", (await page.evaluate("document.body.innerText")).slice(0, 19));
await page.browser().disconnect();

// Playwright finds the socket by /json/version, and knows that this browser is not local.
const browser = await chromium.connectOverCDP(`${endpoint.replace("ws", "http")}?localhost=${port}`);
const tab = await browser.newPage();
await tab.goto(site);
await tab.setInputFiles("#one", "local.csv");
console.log(
  "Playwright's upload is whole:",
  (await (await tab.waitForFunction("result.value")).jsonValue()) === whole,
);
const [download] = await Promise.all([
  tab.waitForEvent("download"),
  tab.evaluate("save('/download?name=a.bin&size=100000')"),
]);
await download.saveAs("saved.bin");
console.log("Playwright's download is whole:", readFileSync("saved.bin").equals(content("a.bin", 100_000)));
await browser.close();
server.close().closeAllConnections();
