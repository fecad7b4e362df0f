// Ends sessions and drains a node, in the Chrome at ENDPOINT. The fleet at BASE has room for two sessions.
// Arguments: BASE ADMIN_TOKEN CLIENT_TOKEN HOSTING_NODE
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args } from "./support.mjs";

const [base, adminToken, clientToken, host] = args;
const connect = (options) =>
  puppeteer.connect({ browserWSEndpoint: `${base.replace("http", "ws")}/?token=${clientToken}&${options}` });
const { page, button, link, region, signIn, look, finish } = await openViewer(/401|404/);
const question = page.getByRole("dialog");
const toast = () => page.locator("#toast").textContent();
await page.goto(`${base}/dashboard#/sessions`);
await signIn(adminToken);

// A session that takes the name while the question is open is left alone.
let nightly = await connect("session=nightly");
await button("End nightly").click();
assert.match(await question.textContent(), /tenant ci\..* Its cookies are discarded\./);
await nightly.close();
nightly = await connect("session=nightly&cookies=shop");
await button("End session").click();
await eventually(toast, "That session has ended already. A later one is named nightly, and was left alone.");
await nightly.version();

// So is one that takes it as the request travels.
await button("End nightly").click();
assert.match(await question.textContent(), /Its cookies stay in the jar shop\./);
const overtake = async (route) => {
  await nightly.close();
  nightly = await connect("session=nightly&profile=work");
  await route.continue();
};
await page.route(/\/sessions\/nightly\?/, overtake, { times: 1 });
await button("End session").click();
await eventually(toast, 'That session has ended; a later one is named "nightly", and was left alone.');

// A handoff shows, in the list and in the question.
const cdp = await nightly.target().createCDPSession();
await cdp.send("Browserpool.beginHandoff");
await region("Running").getByText("in handoff").waitFor();
await button("End nightly").click();
assert.match(await question.textContent(), /stay in the profile work\. A person has it in a handoff/);
await button("Cancel").click();
await cdp.send("Browserpool.endHandoff");
await region("Running").getByText("running", { exact: true }).waitFor();

// A drained node has no free slots.
await link("Nodes").click();
await button(`Drain ${host}`).click();
await button("Drain node").click();
await region(host).getByText("1 session, and takes no more").waitFor();
await link("Overview").click();
await region("Sessions").getByText("of 1; 1 more out of service").waitFor();
await look("overview");
const { pressure } = await (await fetch(`${base}/pressure?token=${clientToken}`)).json();
assert.equal(pressure.maxConcurrent, 1);

// The second half of a double click on Resume comes when that has become Drain.
await link("Nodes").click();
await button(`Resume ${host}`).click();
await button(`Drain ${host}`).hover();
await page.mouse.down({ clickCount: 2 });
await page.mouse.up({ clickCount: 2 });
assert.equal(await question.count(), 0);

// A waiter that is served while the question is open is still the one that was meant.
const other = await connect("session=other");
const waiting = connect("session=late");
await link("Sessions").click();
await region("Queue").getByRole("button", { name: "End late" }).click();
assert.match(await question.textContent(), /still in the queue/);
await page.waitForResponse(/dashboard\/state/);
await other.close();
const late = await waiting;
await button("End session").click();
await eventually(() => late.connected, false);

// The API's description opens, with no access token in its address.
const [docs] = await Promise.all([page.context().waitForEvent("page"), link("API").click()]);
await docs.getByRole("heading", { name: "Common routes" }).first().waitFor();
assert.equal(docs.url(), `${base}/dashboard/docs`);

await nightly.close();
await finish();
console.log("done");
