// Run as: node selenium.mjs SITE CHROMEDRIVER prefs PROGRAM, or with debuggerAddress HOST:PORT.
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { By } from "selenium-webdriver";
import chrome from "selenium-webdriver/chrome.js";

const [site, chromedriver, way, browser] = process.argv.slice(2);
const options = new chrome.Options();
if (way === "prefs") {
  options.setBinaryPath(browser).setUserPreferences({
    "download.default_directory": resolve("saved"),
    "intl.accept_languages": "de-DE,fr",
  });
} else {
  options.debuggerAddress(browser);
}
const driver = chrome.Driver.createSession(options, new chrome.ServiceBuilder(chromedriver).build());
await driver.get(site);
console.log(await driver.getTitle());
if (way === "prefs") {
  console.log(await driver.executeScript("return navigator.languages.join()"));
  await driver.findElement(By.id("download")).click();
  await driver.wait(() => existsSync("saved/report.txt"));
  console.log(readFileSync("saved/report.txt", "utf8"));
}
await driver.quit();
