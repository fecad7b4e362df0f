// Uses the browser's first page only after opening another, and prints what it finds.
import { connectPuppeteer, site } from "./support.mjs";

const browser = await connectPuppeteer();
const created = [];
browser.on("targetcreated", (target) => created.push(target.type()));
const second = await browser.newPage();
await second.goto(site);

const [first, ...others] = await browser.pages();
const before = {
  url: first.url(),
  history: await first.evaluate(() => history.length),
  others: others.length,
};
await first.goto(site);
const [popup] = await Promise.all([
  new Promise((done) => first.once("popup", done)),
  first.evaluate(() => void open("/")),
]);
const session = await first.createCDPSession();
const { targetInfo } = await session.send("Target.getTargetInfo");
const { frameTree } = await session.send("Page.getFrameTree");
const after = {
  title: await first.title(),
  opensPopup: popup.target().opener() === first.target(),
  oneID: targetInfo.targetId === frameTree.frame.id && targetInfo.targetId === first.target()._targetId,
};
await first.close();
console.log(JSON.stringify({ ...before, ...after, created, left: (await browser.pages()).length }));
await browser.close();
