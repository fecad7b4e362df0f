// What a suite for Selenium Grid does. It finds its hub in SELENIUM_REMOTE_URL.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { Builder, By, error, until } from "selenium-webdriver";
import { Options } from "selenium-webdriver/chrome.js";
import { FileDetector } from "selenium-webdriver/remote/index.js";

const site = process.argv[3];
const options = new Options()
  .addArguments("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage")
  .windowSize({ width: 1100, height: 700 })
  .enableBidi()
  .enableDownloads()
  .set("se:name", "selenium-webdriver");
const driver = await new Builder().forBrowser("chrome").setChromeOptions(options).build();
try {
  assert.equal((await driver.getCapabilities()).getBrowserName(), "chrome");
  await driver.get(site);
  await driver.findElement(By.id("name")).sendKeys("Zoë");
  await driver.findElement(By.id("greet")).click();
  await driver.wait(until.elementTextIs(driver.findElement(By.id("greeting")), "Hello, Zoë"));
  await assert.rejects(driver.findElement(By.id("absent")), error.NoSuchElementError);
  assert.equal((await driver.manage().window().getRect()).width, 1100);
  assert.equal(Buffer.from(await driver.takeScreenshot(), "base64").toString("latin1", 1, 4), "PNG");

  const upload = `${tmpdir()}/Résumé #1.txt`;
  writeFileSync(upload, "ten years");
  driver.setFileDetector(new FileDetector());
  await driver.executeScript("document.body.insertAdjacentHTML('beforeend', '<input id=file type=file>')");
  await driver.findElement(By.id("file")).sendKeys(upload);
  const received = await driver.executeScript(
    "return Promise.all([file.files[0].name, file.files[0].text()])",
  );
  assert.deepEqual(received, ["Résumé #1.txt", "ten years"]);

  await driver.findElement(By.id("download")).click();
  await driver.wait(async () => (await driver.getDownloadableFiles()).length > 0);
  assert.deepEqual(await driver.getDownloadableFiles(), ["report.txt"]);

  const logged = [];
  await driver.script().addConsoleMessageHandler((entry) => logged.push(entry.text));
  await driver.executeScript("console.log('by BiDi')");
  await driver.wait(() => logged.includes("by BiDi"));

  const cdp = await driver.createCDPConnection("page");
  const { result } = await cdp.send("Runtime.evaluate", { expression: "document.title" });
  assert.equal(result.result.value, "Fixture");
} finally {
  await driver.quit();
}
console.log("toured");
