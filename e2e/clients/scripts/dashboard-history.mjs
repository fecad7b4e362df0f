// Looks into sessions with the dashboard's History. The fleet at BASE has no records yet, and the node at OFF keeps none.
// Arguments: BASE ADMIN_TOKEN FOLDER_FOR_SCREENSHOTS CLIENT_TOKEN OFF
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";
import { eventually, openViewer } from "./dashboard-viewer.mjs";
import { args, site } from "./support.mjs";

const [base, adminToken, folder, clientToken, off] = args;
const markup = "<img src=x onerror=alert(1)>";
const { page, button, link, field, region, signIn, look, finish } = await openViewer(
  /status of (40[014]|501)/,
  folder,
);
const names = () => page.locator("main .record .name").allTextContents();
const fact = (term) =>
  page.locator(".facts div", { has: page.getByText(term, { exact: true }) }).locator("dd");
const search = () => new URL(page.url()).hash;

function connect(token, session, ...options) {
  const query = [new URLSearchParams({ token, session }), ...options].join("&");
  return puppeteer.connect({ browserWSEndpoint: `${base.replace("http", "ws")}/?${query}` });
}

await page.goto(`${base}/dashboard#/history`);
await signIn(adminToken);
await page.getByText("There are no records yet").waitFor();

// Two pages of refusals, a session that passes, one that fails and one that goes on.
for (let i = 0; i < 52; i++)
  await assert.rejects(connect(clientToken, `typo-${i}`, "record=vidoe", "label=build:810"));
const passing = await connect(adminToken, "nightly", "label=build:811", "label=job:e2e");
await (await passing.pages())[0].goto(`${site}/?report=1`);
await passing.close();
const failing = await connect(
  clientToken,
  "checkout",
  "label=build:812",
  "label=job:e2e",
  `label=${encodeURIComponent(markup)}`,
);
const [tab] = await failing.pages();
await tab.goto(`${site}/#checkout`);
const root = await failing.target().createCDPSession();
await root.send("Browserpool.markFailed", { message: `${markup} txt.\u202eexe` });
const { id } = await root.send("Browserpool.getRecord");
await failing.close();
const running = await connect(clientToken, "login", "label=build:812");
await eventually(async () => (await names()).slice(0, 4), ["login", "checkout", "nightly", "typo-51"]);
await page.getByRole("row", { name: /^checkout failed/ }).waitFor();
await look("history");

// Paging, labels and fields are all in the address, so Back and a reload keep them.
await button("Older").click();
await eventually(names, ["typo-4", "typo-3", "typo-2", "typo-1", "typo-0"]);
await button("Newest").click();
await link("job:e2e").first().click();
await eventually(names, ["checkout", "nightly"]);
await link("build:812").click();
await eventually(names, ["checkout"]);
assert.equal(search(), "#/history?label=job:e2e&label=build:812");
await link("Remove job:e2e").click();
await eventually(names, ["login", "checkout"]);
await field("Outcome").selectOption("Failed");
await eventually(names, ["checkout"]);
await page.reload();
await eventually(names, ["checkout"]);
assert.equal(await field("Outcome").inputValue(), "true");
await page.goBack();
await eventually(names, ["login", "checkout"]);
assert.equal(await field("Outcome").inputValue(), "");
await link("Clear").click();
await page.waitForURL(/history$/);
await button("Older").waitFor();

// What is typed outlasts a refresh, and a mistake is shown at its field, with no stale results.
await field("Text in a URL").fill("REPORT");
await field("Since").fill("lately");
await page.waitForResponse(/dashboard\/state/);
await page.keyboard.press("Enter");
await page
  .locator(".field:has([aria-invalid=true])", { hasText: /^Since.*"lately"; it must be a time/ })
  .waitFor();
assert.deepEqual(await names(), []);
await look("history-mistake");
await page.keyboard.press("Control+a");
await page.keyboard.type("1h\n");
await eventually(names, ["nightly"]);
await field("Tenant").fill("ci");
await button("Search").click();
await page.getByText("No record matches").waitFor();

// A running session's record grows, leads to its live view and back, and says who ended it.
await page.goto(`${base}/dashboard#/history?state=running`);
await link("login").click();
await link("Open the live view").waitFor();
assert.equal(await button("Delete").count(), 0);
await (await running.pages())[0].goto(`${site}/?step=secret`);
await region("Timeline").getByText(`${site}/?step=`).waitFor();
await link("Open the live view").click();
await link("Timeline so far").waitFor();
await button("End session").click();
await page.getByRole("dialog").getByRole("button", { name: "End session" }).click();
await link("Overview").click();
await region("Recent endings").getByRole("link", { name: "login" }).click();
await page.getByText("Ended by the tenant ops.").waitFor();

// A refusal has its reason, and no timeline.
await page.goto(`${base}/dashboard#/history?name=typo-7`);
await link("typo-7").click();
await page.getByText(/^Refused\. Option "record" is "vidoe"/).waitFor();
assert.equal(await region("Timeline").count(), 0);
await look("record-refused");

// The address that a client is given arrives after signing in. All of a record's text stays text.
await page.getByRole("button", { name: "Sign out" }).click();
await page.goto(`${base}/records/${id}`);
await signIn(clientToken);
await page
  .getByText(`Its client marked it as failed: “${markup} txt.\ufffdexe”. Ended by the client.`)
  .waitFor();
await link(markup).waitFor();
assert.equal(await page.locator("main img").count(), 0);
assert.equal(await fact("Tenant").textContent(), "ci");
assert.match(await fact("Peak memory").textContent(), /^(\d+ MiB|Not measured)$/);
await look("record");
await button("Problems").click();
await eventually(() => region("Timeline").locator(".pill").allTextContents(), ["marked failed"]);

await button("Delete").click();
await button("Cancel").click();
await button("Delete").click();
await button("Delete record").click();
await eventually(async () => (await names()).slice(0, 2), ["login", "typo-51"]);
assert.equal(await field("Tenant").isVisible(), false);
await page.goBack();
await page.getByText("There is no such record").waitFor();

// A node of an earlier release answers /records as any node does a route that it lacks.
await page.route(/\/records[/?]/, (route) => route.continue({ url: `${base}/no-such-route` }));
for (const address of ["history", `history/${id}`]) {
  await page.goto(`${base}/dashboard#/${address}`);
  await page.reload();
  await page.getByText("of a release that has none").waitFor();
}
await page.unrouteAll();
await page.goto(`${off}/dashboard#/history`);
await page.getByText("--record=off").waitFor();
await look("history-off");
await finish();
console.log("done");
