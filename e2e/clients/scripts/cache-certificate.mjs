// Loads a script from a site that wants a client certificate, in two sessions. The argument is a file with that and its key.
import { chromium } from "playwright-core";
import { args, endpoint, site } from "./support.mjs";

for (const _ of [1, 2]) {
  const browser = await chromium.connectOverCDP(endpoint);
  const page = await browser.newPage({
    ignoreHTTPSErrors: true,
    clientCertificates: [{ origin: site, certPath: args[0], keyPath: args[0] }],
  });
  await page.goto(`${site}/`);
  await page.addScriptTag({ url: "/a.js" });
  await browser.close();
}
