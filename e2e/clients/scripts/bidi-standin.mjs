// Has chromedriver launch the program in the first argument as Chrome, and uses BiDi with WebdriverIO and then with Selenium.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Builder, By } from "selenium-webdriver";
import LogInspector from "selenium-webdriver/bidi/logInspector.js";
import chrome from "selenium-webdriver/chrome.js";
import { remote } from "webdriverio";

const [binary, site, chromedriver, folder] = process.argv.slice(2);
const text = "naïve 日本語 🙂";

const browser = await remote({
  logLevel: "error",
  capabilities: {
    browserName: "chrome",
    "goog:chromeOptions": { binary, prefs: { "download.default_directory": folder } },
    "wdio:chromedriverOptions": { binary: chromedriver },
  },
});
await browser.url(site);
const mock = await browser.mock(`${site}/mocked`);
mock.respond("from the mock");
console.log(browser.isBidi, await browser.getTitle(), (await browser.getWindowHandles()).length);
console.log(await browser.execute((said) => `${said} ${said.length}`, text));
console.log(await browser.execute(async () => (await fetch("/mocked")).text()));
await browser.$("#download").click();
await browser.waitUntil(() => existsSync(`${folder}/report.txt`), { timeout: 80_000, interval: 50 });
console.log(readFileSync(`${folder}/report.txt`, "utf8"));

const context = await browser.getWindowHandle();
await browser.execute(() => document.body.insertAdjacentHTML("beforeend", "<input type=file id=file>"));
const element = { sharedId: await browser.$("#file").elementId };
for (const name of ["first.txt", "second é.txt"]) {
  writeFileSync(`${folder}/${name}`, `in ${name}`);
  await browser.inputSetFiles({ context, element, files: [`${folder}/${name}`] });
  console.log(await browser.execute(() => document.querySelector("#file").files[0].text()));
}
const refusal = (error) =>
  console.log(error.message.match(/no such file|download\.default_directory/)?.[0] ?? error);
await browser.inputSetFiles({ context, element, files: [`${folder}/absent`] }).catch(refusal);
const downloadBehavior = { type: "allowed", destinationFolder: folder };
await browser.browserSetDownloadBehavior({ downloadBehavior }).catch(refusal);
await browser.deleteSession();

const driver = await new Builder()
  .forBrowser("chrome")
  .setChromeOptions(new chrome.Options().setChromeBinaryPath(binary).enableBidi())
  .setChromeService(new chrome.ServiceBuilder(chromedriver))
  .build();
const inspector = await LogInspector(driver);
let heard;
const entry = new Promise((resolve) => {
  heard = resolve;
});
await inspector.onConsoleEntry(heard);
await driver.get(site);
await driver.findElement(By.id("greet")).click();
await driver.executeScript("console.log(arguments[0])", text);
console.log((await entry).text);
await driver.quit();
process.exit(); // WebdriverIO keeps a timer of three minutes for any command that was under way when it quit
