import CDP from "chrome-remote-interface";
import { endpoint, reportAndStay, site } from "./support.mjs";

// Given a host and port, it reads /json/list and /json/protocol, then connects to the first page.
const { hostname: host, port } = new URL(endpoint);
const client = await CDP({ host, port });
const { Input, Page, Runtime } = client;
const evaluate = async (expression) => (await Runtime.evaluate({ expression })).result.value;

await Page.enable();
await Promise.all([Page.loadEventFired(), Page.navigate({ url: site })]);
await evaluate("document.querySelector('#name').focus()");
await Input.insertText({ text: "pool" });
await evaluate("document.querySelector('#greet').click()");
const { data } = await Page.captureScreenshot();
await reportAndStay(
  await evaluate("document.querySelector('#greeting').textContent"),
  Buffer.from(data, "base64"),
  () => evaluate("document.title"),
);
await client.close();
