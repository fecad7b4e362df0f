// Uses Browserbase's SDK, which finds a fleet by its environment. ENDPOINT is another node's http address.
// Arguments: PART [CHROME], where CHROME is the websocket of a browser that plays a person.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import Browserbase from "@browserbasehq/sdk";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { args, endpoint, site } from "./support.mjs";

assert.match(process.env.BROWSERBASE_BASE_URL, /^http:\/\/127\.0\.0\.1:/);
const bb = new Browserbase();
const other = new Browserbase({ baseURL: endpoint });
const release = (id) => other.sessions.update(id, { status: "REQUEST_RELEASE" });
const connect = (url) => chromium.connectOverCDP(url, { timeout: 0 });
const firstPage = (browser) => browser.contexts()[0].pages()[0];

async function reach(id, status) {
  for (; ; await setTimeout(50)) {
    const now = await other.sessions.retrieve(id);
    if (now.status === status) return now;
    assert.ok(!now.endedAt, `${now.status} (${now.ending}), want ${status}`);
  }
}

async function sessions() {
  const userMetadata = { stagehand: "true", run: { id: 7 } };
  const made = await bb.sessions.create({
    projectId: "shop",
    proxies: false,
    region: "us-west-2",
    api_timeout: 600,
    userMetadata,
    browserSettings: {
      viewport: { width: 1111, height: 666 },
      blockAds: false,
      solveCaptchas: false,
      allowedDomains: [],
      logSession: true,
      recordSession: false,
    },
  });
  assert.match(made.id, /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/);
  assert.deepEqual([made.status, made.projectId, made.userMetadata], ["PENDING", "shop", userMetadata]);
  assert.equal(Date.parse(made.expiresAt) - Date.parse(made.createdAt), 600_000);
  assert.ok(!made.connectUrl.includes(process.env.BROWSERBASE_API_KEY));
  assert.deepEqual((await other.sessions.debug(made.id)).pages, []);

  const browser = await connect((await other.sessions.retrieve(made.id)).connectUrl);
  const page = firstPage(browser);
  await page.goto(site);
  assert.equal(await page.evaluate(() => innerWidth), 1111);
  const { pages, wsUrl } = await other.sessions.debug(made.id);
  assert.deepEqual(
    pages.map(({ url, title }) => [url, title]),
    [[`${site}/`, "Fixture"]],
  );
  for (const browserWSEndpoint of [made.connectUrl, wsUrl]) {
    const second = await puppeteer.connect({ browserWSEndpoint });
    assert.equal(await (await second.pages())[0].title(), "Fixture");
    await second.close();
  }
  assert.equal(await page.title(), "Fixture");

  const spare = await other.sessions.create();
  const ids = async (query) => (await other.sessions.list(query)).map(({ id }) => id);
  assert.deepEqual(await ids(), [spare.id, made.id]);
  assert.deepEqual(await ids({ status: "RUNNING" }), [made.id]);
  assert.deepEqual(await ids({ q: "user_metadata['run']['id']:'7'" }), [made.id]);
  assert.deepEqual(await ids({ q: "user_metadata['run']['id']:'8'" }), []);

  await browser.close();
  assert.equal((await reach(made.id, "COMPLETED")).connectUrl, undefined);
  assert.equal((await release(made.id)).status, "COMPLETED");
  await assert.rejects(connect(made.connectUrl), /the session has ended/);
  await assert.rejects(other.sessions.debug(made.id), { status: 410 });

  const holder = await puppeteer.connect({ browserWSEndpoint: spare.connectUrl });
  await (await holder.newPage()).goto(site);
  const dropped = new Promise((resolve) => holder.once("disconnected", resolve));
  assert.equal((await bb.sessions.update(spare.id, { status: "REQUEST_RELEASE" })).status, "COMPLETED");
  await dropped;
  console.log(made.id);
}

async function contexts() {
  const { id } = await bb.contexts.create({ name: " My shop ", projectId: "shop" });
  const found = await other.contexts.retrieve(id);
  assert.equal(found.name, "My shop");
  assert.ok(Math.abs(Date.parse(found.createdAt) - Date.now()) < 600_000);
  await assert.rejects(other.contexts.create({ name: "my SHOP" }), { status: 409 });

  async function visit(by, context, work) {
    const session = await by.sessions.create({ browserSettings: { context } });
    assert.equal(session.contextId, context?.id);
    const browser = await connect(session.connectUrl);
    const page = firstPage(browser);
    await page.goto(site);
    const had = await page.evaluate(() => document.cookie);
    await work?.(page);
    await browser.close();
    await release(session.id);
    return had;
  }
  const spoil = (page) => page.evaluate('document.cookie = "user=b"');
  assert.equal(await visit(bb, { id, persist: true }, (page) => page.goto(`${site}/login`)), "");
  assert.equal(await visit(bb, { id, persist: false }, spoil), "user=a");
  assert.equal(await visit(other, { id }, spoil), "user=a");
  assert.equal(await visit(other, { id, persist: true }), "user=a");
  assert.equal(await visit(bb), "");

  const profile = { id: "profile:shop", persist: true };
  await visit(bb, profile, (page) => page.evaluate("localStorage.user = 'a'"));
  await visit(other, profile, async (page) => assert.equal(await page.evaluate("localStorage.user"), "a"));

  const late = await bb.sessions.create({ browserSettings: { context: { id, persist: true } } });
  await other.contexts.delete(id);
  await assert.rejects(bb.contexts.retrieve(id), { status: 404 });
  await assert.rejects(bb.sessions.create({ browserSettings: { context: { id } } }), { status: 404 });
  await assert.rejects(connect(late.connectUrl), /there is no context/);
}

// Nothing is released, and the reader connects as soon as the writer has closed.
async function succession() {
  const { id } = await bb.contexts.create();
  const libraries = [connect, (browserWSEndpoint) => puppeteer.connect({ browserWSEndpoint })];
  const newPage = (browser) => (browser.contexts?.()[0] ?? browser).newPage();
  for (let round = 0; round < 4; round++) {
    const writing = await bb.sessions.create({ browserSettings: { context: { id, persist: true } } });
    const reading = await other.sessions.create({ browserSettings: { context: { id } } });
    const writer = await libraries[round % 2](writing.connectUrl);
    const page = await newPage(writer);
    await page.goto(site);
    await page.evaluate(`document.cookie = "round=${round}"`);
    await writer.close();
    const reader = await libraries[round >> 1](reading.connectUrl);
    const next = await newPage(reader);
    await next.goto(site);
    assert.equal(await next.evaluate("document.cookie"), `round=${round}`);
    await reader.close();
  }
}

async function refusals() {
  let requests = 0;
  const counted = new Browserbase({
    fetch: (...given) => {
      requests++;
      return fetch(...given);
    },
  });
  const external = { type: "external", server: "http://127.0.0.1:9" };
  for (const [field, body] of [
    ["browserSettings.advancedStealth", { browserSettings: { advancedStealth: true } }],
    ["browserSettings.solveCaptchas", { browserSettings: { solveCaptchas: true } }],
    ["browserSettings.blockAds", { browserSettings: { blockAds: true } }],
    ["browserSettings.allowedDomains", { browserSettings: { allowedDomains: ["example.test"] } }],
    ["browserSettings.viewport", { browserSettings: { viewport: { width: 99999, height: 5 } } }],
    ["browserSettings.viewport.width", { browserSettings: { viewport: { width: "wide", height: 5 } } }],
    ["browserSettings.viewport.depth", { browserSettings: { viewport: { depth: 5 } } }],
    ["browserSettings.context.id", { browserSettings: { context: { persist: true } } }],
    ["browserSettings.context.persist", { browserSettings: { context: { id: "profile:shop" } } }],
    ["proxies", { proxies: true }],
    ["proxies", { proxies: [external, external] }],
    ["proxies.type", { proxies: [{ type: "browserbase" }] }],
    ["proxies.domainPattern", { proxies: [{ ...external, domainPattern: "a\\.test" }] }],
    ["proxies.server", { proxies: [{ type: "external", server: "ftp://127.0.0.1:9" }] }],
    ["proxySettings", { proxySettings: { caCertificates: ["a"] } }],
    ["region", { region: "eu-central-1" }],
    ["timeout", { api_timeout: -1 }],
    ["extensionId", { extensionId: "no such" }],
    ["userMetadata", { userMetadata: { long: "x".repeat(9000) } }],
    ["keepAlive", { keepAlive: "yes" }],
    ["novelty", { novelty: 1 }],
  ]) {
    requests = 0;
    const message = new RegExp(`^400 the field "${field}"`);
    await assert.rejects(counted.sessions.create(body), { status: 400, message });
    assert.equal(requests, 1);
  }
  await assert.rejects(bb.projects.list(), { status: 404, message: /\/v1\/projects is not served/ });
  await assert.rejects(bb.sessions.logs.list("a"), { status: 404, message: /is not served/ });
  const file = await Browserbase.toFile(Buffer.alloc(500_000), "mine.zip");
  await assert.rejects(bb.extensions.create({ file }), { status: 403, message: /extensionId/ });
  await assert.rejects(bb.sessions.list({ q: "all" }), { status: 400, message: /"q"/ });
  const stranger = new Browserbase({ apiKey: "wrong" });
  await assert.rejects(stranger.sessions.create(), { status: 401, message: /BROWSERBASE_API_KEY/ });
  assert.deepEqual(await bb.sessions.list(), []);
}

// Frames the view in another site before there is a client, as frameworks do.
async function view() {
  const { id, connectUrl } = await bb.sessions.create({
    browserSettings: { viewport: { width: 1000, height: 600 } },
  });
  const { debuggerFullscreenUrl } = await other.sessions.debug(id);
  const framer = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(`
      <script>onmessage = (event) => document.title = event.data</script>
      <iframe sandbox="allow-same-origin allow-scripts" width=900 height=650 src="${debuggerFullscreenUrl}&navbar=false"></iframe>`),
  );
  await once(framer.listen(0, "127.0.0.1"), "listening");
  const person = await connect(args[1]);
  const tab = await person.newPage();
  tab.setDefaultTimeout(60_000);
  tab.on("pageerror", assert.ifError);
  await tab.goto(`http://127.0.0.1:${framer.address().port}`);
  await reach(id, "RUNNING");

  const browser = await connect(connectUrl);
  const page = await browser.contexts()[0].newPage();
  page.setDefaultTimeout(60_000);
  await page.goto(site);
  await page.setContent('<title>Form</title><input style="position:fixed;inset:0;width:100%;height:100%">');
  const frame = tab.frameLocator("iframe");
  await frame.locator('.tabs [aria-pressed=true]:text("Form")').waitFor({ state: "attached" });
  await frame.locator(".pictured canvas[width]").click();
  await tab.keyboard.type("typed");
  await page.waitForFunction(() => document.querySelector("input").value === "typed");

  await firstPage(browser).setContent("<title>First</title>");
  const own = await person.newPage();
  await own.goto((await bb.sessions.debug(id)).pages.find(({ title }) => title === "First").debuggerUrl);
  await own.locator('.tabs [aria-pressed=true]:text("First")').waitFor({ timeout: 60_000 });
  if (process.env.SCREENSHOTS) await own.screenshot({ path: `${process.env.SCREENSHOTS}/view.png` });
  await own.close();

  await browser.close();
  await frame.getByRole("heading", { name: "This view has ended" }).waitFor();
  await tab.waitForFunction(() => document.title === "browserbase-disconnected");
  await person.close();
  framer.close().closeAllConnections();
}

// The fleet has room for one session, and for one in the queue.
async function crowd() {
  const holder = await connect((await bb.sessions.create({})).connectUrl);
  const person = await connect(args[1]);
  const visit = async () => {
    const { id } = await bb.sessions.create({});
    const tab = await person.newPage();
    const sockets = [];
    tab.setDefaultTimeout(60_000);
    tab.on("pageerror", assert.ifError).on("websocket", (socket) => sockets.push(socket));
    await tab.clock.install();
    await tab.goto((await other.sessions.debug(id)).debuggerUrl);
    return { id, tab, sockets };
  };
  const first = await visit();
  await first.tab.getByText("Waiting for the browser").waitFor();
  const pressure = `${endpoint}/pressure?token=${process.env.BROWSERBASE_API_KEY}`;
  while ((await (await fetch(pressure)).json()).pressure.queued === 0) await setTimeout(50);
  await first.tab.clock.runFor(60_000);

  const second = await visit();
  await second.tab.getByText(/queue.* Trying again in (4|8|16) s/).waitFor();
  assert.equal(first.sockets.length, 1);
  await holder.close();
  await first.tab.getByRole("region", { name: "Live view" }).waitFor();
  await release(first.id);
  await second.tab.getByRole("region", { name: "Live view" }).waitFor();
  await release(second.id);
  await person.close();
}

await { sessions, contexts, succession, refusals, view, crowd }[args[0]]();
