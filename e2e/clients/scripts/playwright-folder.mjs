// Uploads the folder in the third argument, and prints the files that the page got or the error. Then uploads a file.
import { chromium } from "playwright-core";
import { args, endpoint } from "./support.mjs";

const browser = await chromium.connectOverCDP(endpoint);
const page = await browser.newPage();
await page.setContent("<input id=folder type=file webkitdirectory><input id=file type=file>");
for (const [input, path] of [
  ["#folder", args[0]],
  ["#file", `${args[0]}/a.txt`],
]) {
  try {
    await page.setInputFiles(input, path, { timeout: 0 });
    console.log(await page.$eval(input, ({ files }) => Array.from(files, (file) => file.name).join()));
  } catch (error) {
    console.log(error.message.split("\n")[0]);
  }
}
await browser.close();
