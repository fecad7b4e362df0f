// Launches the program in its first argument as Chrome, and opens files that it writes to the temporary folder.
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { endpoint as executablePath } from "./support.mjs";

const top = pathToFileURL(tmpdir()).href;
const index = `${top}/work/my%20site/index.html`;
const picture = `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>`;
for (const [name, content] of Object.entries({
  "work/my site/index.html": `<title>Café</title><link rel=stylesheet href=../style.css><script src=main.js></script>
    <script type=module src=main.mjs></script><a id=table download href="a%23b%3F.csv">table</a>
    <img src="${top}/named/dot.svg"><iframe src=frame.html></iframe><a href=next.html>next</a><pre>src="file:///a"</pre>`,
  "work/my site/main.js": `window.word = "classic";`,
  "work/my site/a#b?.csv": "1,2",
  "work/my site/main.mjs": `import { word } from "./word.mjs"; window.word = word;`,
  "work/my site/word.mjs": `export const word = "module";`,
  "work/my site/frame.html": `<script>parent.postMessage("", "*")</script><p>frame`,
  "work/my site/next.html": `<meta name=referrer content=no-referrer><script src=../title.js></script>`,
  "work/my site/notes.txt": "notes",
  "work/title.js": `document.title = "Next"`,
  "work/style.css": `@import "more.css";`,
  "work/more.css": "body { margin: 3px }",
  "work/.hidden/dot.svg": picture,
  "named/dot.svg": picture,
  "named/secret.json": "{}",
  "named/secret.vtt": "WEBVTT",
  "outside/dot.svg": picture,
})) {
  mkdirSync(dirname(`${tmpdir()}/${name}`), { recursive: true });
  writeFileSync(`${tmpdir()}/${name}`, content);
}
process.chdir(`${tmpdir()}/work`);
symlinkSync("../outside", "link");
process.env.BROWSERPOOL_FILE_FOLDERS = `${tmpdir()}/named`;

const say = (...words) => console.log(words.join(" ").replaceAll(top, "TOP"));
const failure = (attempt) => attempt.then(() => "no error").catch((error) => error.message.split("\n")[0]);
const describe = async (page) => [
  page.url(),
  await page.title(),
  await page.evaluate(
    "[word, getComputedStyle(document.body).margin, document.images[0].width, isSecureContext]",
  ),
  await page.frames()[1].evaluate("document.body.innerText"),
];
const loads = (page, src) =>
  page.evaluate(
    (src) =>
      Object.assign(new Image(), { src })
        .decode()
        .then(() => true)
        .catch(() => false),
    src,
  );
const fetches = (page) =>
  page.evaluate(`fetch("notes.txt").then((answer) => answer.text(), () => "refused")`);

const browser = await puppeteer.launch({ executablePath, args: ["my site/next.html"] });
const first = await (await browser.waitForTarget((target) => target.url().endsWith("next.html"))).page();
await first.waitForFunction("document.title");
say("on the command line:", await first.title());

const page = await browser.newPage();
await page.goto(index);
say("Puppeteer:", ...(await describe(page)));
say("text is left alone:", await page.evaluate(`document.querySelector("pre").innerText.length`));
await page.reload();
const [popup] = await Promise.all([
  new Promise((resolve) => page.once("popup", resolve)),
  page.evaluate(`void open("next.html")`),
]);
await popup.waitForFunction("document.title");
say("a popup:", await popup.title());
await popup.close();

for (const src of [
  "../../named/dot.svg",
  "../../outside/dot.svg",
  "../link/dot.svg",
  "..%2F..%2Foutside/dot.svg",
  "../.hidden/dot.svg",
]) {
  say(src, await loads(page, src));
}
say("a script's fetch:", await fetches(page));
for (const [name, attempt] of Object.entries({
  "a JSON module": `import("../../named/secret.json", { with: { type: "json" } }).then(onload, onerror)`,
  "a preload": `add("link", { rel: "preload", as: "fetch", crossOrigin: "", href: "../../named/secret.json" })`,
  "a text as a script": `add("script", { src: "../../named/secret.vtt" })`,
  "a track": `add("track", { src: "../../named/secret.vtt" }, add("video", {})).track.mode = "hidden"`,
})) {
  const outcome = await page.evaluate(`new Promise((resolve) => {
    const [onload, onerror] = [() => resolve("loads"), () => resolve("refused")];
    const add = (tag, more, to = document.body) => to.appendChild(Object.assign(document.createElement(tag), { onload, onerror }, more));
    ${attempt} })`);
  say(`${name}:`, outcome);
}
say(
  "a framed text is readable:",
  await page.evaluate(`new Promise((resolve) => document.body.append(Object.assign(document.createElement("iframe"),
    { src: "notes.txt", onload: (event) => resolve(event.target.contentDocument !== null) })))`),
);
const realURL = atob(await page.evaluate(`btoa(new URL("../../named/dot.svg", location))`));
await Promise.all([page.waitForNavigation(), page.evaluate(`document.links[1].click()`)]);
say("a link:", await page.title());
await page.goBack();
say("and back:", await page.title());

const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("web"));
await once(site.listen(3000).unref(), "listening");
await page.setContent(
  `<img src="${top}/named/dot.svg"><pre>src="file:///a"</pre><iframe src="http://localhost:3000/"></iframe>`,
);
const measure = `[document.images[0].width, document.querySelector("pre").innerText.length]`;
say("setContent:", await page.evaluate(measure));
const web = await page.waitForFrame("http://localhost:3000/");
await web.evaluate((to) => void setTimeout(() => location.assign(to)), realURL);
const left = await page.waitForFrame(
  (frame) => frame.parentFrame() && /^(file|chrome-error):/.test(frame.url()),
);
say("a web frame goes to:", left.url());
await page.goto(`${index}?a={b}#/c#d`);
say("a query and a fragment:", await page.evaluate("location.search + location.hash"));

await page.goto("data:text/html,a page that is no file");
say("another page that knows the address:", await loads(page, realURL));
say("missing:", await failure(page.goto(`${top}/work/absent.html`)));
say("outside:", (await failure(page.goto(`${top}/work/link/dot.svg`))).includes("BROWSERPOOL_FILE_FOLDERS"));

await page.setRequestInterception(true);
page.on("request", (request) => request.continue());
say("intercepted:", (await page.goto(index)).status(), await page.evaluate("word"));
await browser.close();

const second = await chromium.launch({ executablePath, args: ["--allow-file-access-from-files"] });
const tab = await second.newPage();
await tab.route("**/*", (route) => route.continue());
await tab.goto(index);
say("Playwright:", ...(await describe(tab)));
say("with the flag:", await fetches(tab));
await tab.setContent(`<img src="${top}/named/dot.svg"><pre>src="file:///a"</pre>`);
say("setContent:", await tab.evaluate(measure));
await second.close();

const third = await chromium.launch({ executablePath });
const plain = await third.newPage();
await plain.goto(index);
const [download] = await Promise.all([plain.waitForEvent("download"), plain.click("#table")]);
say("a file that a tag names:", readFileSync(await download.path()));
await third.close();
