// Has Selenium attach to the debugging port in the first argument, and prints the site's title and cookies,
// and then the title that each of its own CDP connections finds.
import { Builder } from "selenium-webdriver";
import chrome from "selenium-webdriver/chrome.js";

const [address, site, chromedriver] = process.argv.slice(2);
const driver = await new Builder()
  .forBrowser("chrome")
  .setChromeOptions(new chrome.Options().debuggerAddress(address))
  .setChromeService(new chrome.ServiceBuilder(chromedriver))
  .build();
await driver.get(site);
console.log(await driver.getTitle(), (await driver.manage().getCookies()).length);
for (const target of ["browser", "page"]) {
  const cdp = await driver.createCDPConnection(target);
  const { result } = await cdp.send("Runtime.evaluate", { expression: "document.title" });
  console.log(target, result.result.value);
  driver._cdpWsConnection.close(); // quit closes only the last
}
await driver.get(`${site}/login`);
await driver.quit();
