// Prints which traces of a login the browser holds. With the argument "login", it leaves them all first.
import { args, connectPuppeteer, site } from "./support.mjs";

const browser = await connectPuppeteer();
const page = await browser.newPage();
await page.goto(site);

if (args[0] === "login") {
  await browser.defaultBrowserContext().overridePermissions(site, ["geolocation"]);
  await page.evaluate(async () => {
    await fetch("/login");
    await (await fetch("/cacheable")).text();
    localStorage.user = "a";
    await new Promise((resolve) => indexedDB.open("mail").addEventListener("success", resolve));
    await caches.open("mail");
    await navigator.serviceWorker.register("/worker.js");
    await navigator.serviceWorker.ready;
  });
}

const traces = await page.evaluate(async () => ({
  cookie: document.cookie !== "",
  localStorage: localStorage.length > 0,
  indexedDB: (await indexedDB.databases()).length > 0,
  cacheStorage: (await caches.keys()).length > 0,
  httpCache: await fetch("/cacheable", { cache: "only-if-cached", mode: "same-origin" }).then(
    (response) => response.ok,
    () => false,
  ),
  permission: (await navigator.permissions.query({ name: "geolocation" })).state === "granted",
  serviceWorker: (await navigator.serviceWorker.getRegistrations()).length > 0,
}));
console.log("traces:", ...Object.keys(traces).filter((name) => traces[name]));
await browser.disconnect();
