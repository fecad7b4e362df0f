// Launches the program in its first argument as Chrome, and opens the file in its second.
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const [executablePath, file] = process.argv.slice(2);
const browser = await puppeteer.launch({ executablePath });
const page = await browser.newPage();
await page.goto(pathToFileURL(file).href);
console.log((await browser.pages()).length, await page.evaluate("document.visibilityState"));
await browser.close();
