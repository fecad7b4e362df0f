// Has chromedriver launch the program in its first argument as Chrome, with Selenium's prefs.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { pathToFileURL } from "node:url";
import BrowsingContext from "selenium-webdriver/bidi/browsingContext.js";
import chrome from "selenium-webdriver/chrome.js";
import { content, serve } from "../suites/app/server.mjs";
import { endpoint as binary } from "./support.mjs";

process.chdir(tmpdir());
const server = await serve(3000, "selenium");
server.prependListener(
  "request",
  ({ url, headers }) => url === "/" && console.log(headers["accept-language"]),
);
const options = new chrome.Options().setBinaryPath(binary).setUserPreferences({
  "download.default_directory": `${tmpdir()}/saved`,
  "download.prompt_for_download": false,
  "intl.accept_languages": "de-DE,fr",
});
const driver = chrome.Driver.createSession(options, new chrome.ServiceBuilder("chromedriver").build());
await driver.get("http://localhost:3000/");
console.log(await driver.executeScript("return navigator.languages.join()"));
await driver.executeScript("save('/download?name=a.bin&size=1000')");
await driver.wait(() => existsSync("saved/a.bin"));
console.log("the download is whole:", readFileSync("saved/a.bin").equals(content("a.bin", 1000)));

writeFileSync("page.html", "<title>A file</title>");
await driver.get(pathToFileURL("page.html").href);
console.log(await driver.getTitle(), (await driver.getCurrentUrl()) === pathToFileURL("page.html").href);
await driver.quit();

const bidi = chrome.Driver.createSession(
  options.enableBidi(),
  new chrome.ServiceBuilder("chromedriver").build(),
);
const context = await BrowsingContext(bidi, { browsingContextId: await bidi.getWindowHandle() });
const { url } = await context.navigate(pathToFileURL("page.html").href, "complete");
console.log("by BiDi:", await bidi.getTitle(), url === pathToFileURL("page.html").href);
const socket = await bidi.getBidi();
for (const [name, cause] of [
  ["absent.html", "ERR_FILE_NOT_FOUND"],
  ["../outside.html", "BROWSERPOOL_FILE_FOLDERS"],
]) {
  const params = { context: context.id, url: pathToFileURL(name).href };
  const { message } = await socket.send({ method: "browsingContext.navigate", params });
  console.log(name, "names the cause:", message.includes(cause));
}
await bidi.quit();
server.close().closeAllConnections();
