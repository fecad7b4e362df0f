// Holds back Puppeteer's command to resume a popup, and checks that the popup waits for it.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { connectPuppeteer, site } from "./support.mjs";

const popupHasRun = async () => (await (await fetch(`${site}/hits?path=/popup-ran`)).text()) !== "0";

const browser = await connectPuppeteer();
const page = await browser.newPage();
await page.goto(site);

// Every command of every target session passes through the connection's _rawSend.
const connection = (await page.createCDPSession()).connection();
const send = connection._rawSend.bind(connection);
let resume;
const resumed = new Promise((resolve) => {
  resume = resolve;
});
const held = new Promise((resolve) => {
  connection._rawSend = (callbacks, method, params, sessionId, options) => {
    const forward = () => send(callbacks, method, params, sessionId, options);
    if (
      method !== "Runtime.runIfWaitingForDebugger" ||
      connection.session(sessionId).target().type() !== "page"
    ) {
      return forward();
    }
    resolve();
    return resumed.then(forward);
  };
});

const opened = page.evaluate("void window.open('/popup.html')");
await held;
await setTimeout(2000);
assert.equal(await popupHasRun(), false, "the popup ran before Puppeteer resumed it");
resume();
await opened;
while (!(await popupHasRun())) await setTimeout(50);
await browser.disconnect();
