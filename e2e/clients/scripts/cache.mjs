// Uses the shared cache through both clients. A script of the site's sets self.got to the number of the request that fetched it.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { connectPuppeteer, endpoint, site } from "./support.mjs";

const load = (page, src) =>
  page.evaluate(
    (src) =>
      new Promise((done) => {
        const script = Object.assign(document.createElement("script"), { src });
        script.onload = () => done(self.got);
        script.onerror = () => done("failed");
        document.body.append(script);
      }),
    src,
  );

async function loadInOtherSitesFrame(page) {
  const src = `${site.replace("127.0.0.1", "localhost")}/`;
  await page.evaluate(
    (src) =>
      new Promise((onload) => {
        document.body.append(Object.assign(document.createElement("iframe"), { src, onload }));
      }).then(() => {}),
    src,
  );
  const frame = (await page.waitForFrame?.(src)) ?? page.frames()[1];
  await frame.waitForFunction((src) => location.href === src, ...(page.route ? [src] : [{}, src]));
  return load(frame, "/framed.js");
}

async function session(connect, use) {
  const browser = await connect();
  const page = await browser.newPage();
  await page.goto(`${site}/`);
  await use(page);
  await browser.close();
}
const playwright = (use) => session(() => chromium.connectOverCDP(endpoint), use);
const puppeteer = (use) => session(connectPuppeteer, use);

const packed = "/packed.js?Content-Encoding=gzip&X-Mark=1";
const validated = "/validated.js?Cache-Control=no-cache&Etag=%221%22";
const madeUp = {
  contentType: "text/javascript",
  headers: { "Cache-Control": "public, max-age=600" },
  body: "self.got = 99",
};

async function expectEvents(page, headersOf) {
  for (const src of [packed, validated]) {
    const [response, got] = await Promise.all([page.waitForResponse(site + src), load(page, src)]);
    assert.equal(got, 1);
    assert.equal(response.status(), 200);
    assert.match(await response.text(), /^self.got = 1/);
    const headers = await headersOf(response);
    assert.equal(headers["content-type"], "text/javascript");
    assert.equal(headers["content-encoding"], src === packed ? "gzip" : undefined);
  }
}
const allHeaders = async (response) => {
  assert.ok((await response.request().allHeaders())["user-agent"]);
  await response.finished();
  return response.allHeaders();
};

await playwright(async (page) => {
  await expectEvents(page, allHeaders);
  for (const name of ["routed", "aborted", "served", "passed", "disabled", "fresh"]) {
    assert.equal(await load(page, `/${name}.js`), 1);
  }
});
await puppeteer(async (page) => assert.equal(await loadInOtherSitesFrame(page), 1));
await playwright((page) => expectEvents(page, allHeaders));
await puppeteer((page) => expectEvents(page, (response) => response.headers()));

await playwright(async (page) => {
  const routed = [];
  await page.route("**/*.js*", (route) => {
    const { pathname } = new URL(route.request().url());
    routed.push(pathname);
    if (pathname === "/aborted.js") return route.abort();
    return pathname === "/mocked.js" ? route.fulfill(madeUp) : route.continue();
  });
  assert.equal(await load(page, "/routed.js"), 1);
  assert.equal(await load(page, "/aborted.js"), "failed");
  assert.equal(await load(page, "/mocked.js"), 99);
  assert.equal(await loadInOtherSitesFrame(page), 1);
  assert.deepEqual(routed, ["/routed.js", "/aborted.js", "/mocked.js", "/framed.js"]);
  await expectEvents(page, allHeaders);
  const own = await page.context().newCDPSession(page);
  await own.send("Network.enable");
  await own.send("Network.setCacheDisabled", { cacheDisabled: true });
  assert.equal(await load(page, "/fresh.js"), 2);
});

await puppeteer(async (page) => {
  await page.setRequestInterception(true);
  page.on("request", (request) =>
    request.url().endsWith("/mocked.js") ? request.respond(madeUp) : request.continue(),
  );
  assert.equal(await load(page, "/mocked.js"), 99);
  assert.equal(await load(page, "/routed.js"), 1);
  await expectEvents(page, (response) => response.headers());
  assert.equal(await loadInOtherSitesFrame(page), 1);
  await page.setCacheEnabled(false);
  assert.equal(await load(page, "/disabled.js"), 2);
});

await puppeteer(async (page) => {
  await page.authenticate({ username: "a", password: "b" });
  assert.equal(await load(page, "/in/secret.js"), 2); // after the challenge
});

await puppeteer(async (page) => {
  assert.equal(await load(page, "/mocked.js"), 1);
  await page.evaluate(async () => {
    const controlled = new Promise((done) => {
      navigator.serviceWorker.oncontrollerchange = done;
    });
    await navigator.serviceWorker.register("/service");
    await controlled;
  });
  assert.equal(await load(page, "/served.js"), 99);
  assert.equal(await load(page, "/served-only.js"), 99);
  assert.equal(await load(page, "/passed.js"), 1);
});

await playwright(async (page) => {
  assert.equal(await load(page, "/served-only.js"), 1);
  assert.equal(await load(page, "/in/secret.js"), "failed");
});
