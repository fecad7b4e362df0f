// What a person does in a live view. See live-person.mjs for the arguments.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import CDP from "chrome-remote-interface";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { eventually } from "./dashboard-viewer.mjs";
import {
  address,
  api,
  arrive,
  button,
  invite,
  keyboard,
  leave,
  line,
  open,
  parts,
  person,
  sees,
  shows,
  takeControl,
  tap,
  view,
  viewport,
} from "./live-person.mjs";

const pages = new Map();
const server = createServer((request, response) =>
  response.setHeader("Content-Type", "text/html; charset=utf-8").end(pages.get(request.url)),
);
await once(server.listen(0, "127.0.0.1"), "listening");

// Returns the address of a page whose elements are rows, for `tap`.
function serve(title, html, host = "127.0.0.1") {
  const style = "body{margin:0} body>*{display:block;box-sizing:border-box;border:0;width:100%;height:50px}";
  pages.set(`/${title}`, `<!doctype html><title>${title}</title><style>${style}</style><body>${html}`);
  return `http://${host}:${server.address().port}/${title}`;
}

let client;
async function tab(title, html) {
  const first = !client;
  client ??= await puppeteer.connect({ browserWSEndpoint: address, defaultViewport: viewport });
  const page = first ? (await client.pages())[0] : await client.newPage();
  await page.goto(serve(title, html), { timeout: 60_000 });
  return page;
}

async function begin(title, html) {
  const page = await tab(title, html);
  await open();
  await shows(title);
  await takeControl();
  return page;
}

const values = (page) => () => page.$$eval("input", (fields) => fields.map((field) => field.value));
const answer = (page) => () => page.evaluate(() => window.answer);
const type = (text) => person.keyboard.type(text);
const warning = () => person.locator(".warning").textContent();

async function tabs() {
  serve("Popup", '<input autofocus oninput="value.length > 1 && window.close()">');
  const login = await tab(
    "Login",
    "<input type=password><button onmousedown='return false' onclick=\"window.open('/Popup','','width=400,height=500')\">",
  );
  const other = await tab("Other", "<input autofocus>");
  await open();
  await shows("Other");
  await button("Login").tap();
  await shows("Login");
  await takeControl();
  await tap(0);
  await type("hun");
  await eventually(values(login), ["hun"]);

  line.cut();
  await sees("Connecting again");
  await shows("Login");
  await type("ter");
  await eventually(values(login), ["hunter"]);

  await person.reload();
  await shows("Login");
  await takeControl();
  await tap(0);
  await person.keyboard.press("End");
  await type("2");
  await eventually(values(login), ["hunter2"]);

  // The rest of what was meant for a popup goes neither to its opener nor to the newest tab.
  await tap(1);
  if (view === "dashboard") await button("Popup").tap();
  await shows("Popup");
  await tap(0);
  await type("ab");
  await shows("Login");
  await type("cd");
  await sees("This is another page now");
  await tap(0);
  await person.keyboard.press("End");
  await type("!");
  await eventually(values(login), ["hunter2!"]);
  assert.deepEqual(await values(other)(), [""]);
  assert.equal(await warning(), "");
}

async function composing() {
  const page = await begin(
    "Form",
    "<input><input><input value='one two' onkeydown=\"if (event.key === 'Enter') window.answer = value\">",
  );
  const compose = (text, more) =>
    keyboard.send("Input.imeSetComposition", {
      text,
      selectionStart: text.length,
      selectionEnd: text.length,
      ...more,
    });
  const commit = (text) => keyboard.send("Input.insertText", { text });
  const edit = async (command, key = "Unidentified") => {
    await keyboard.send("Input.dispatchKeyEvent", {
      type: "rawKeyDown",
      key,
      windowsVirtualKeyCode: 229,
      commands: [command],
    });
    await keyboard.send("Input.dispatchKeyEvent", { type: "keyUp", key, windowsVirtualKeyCode: 229 });
  };
  await tap(0);
  for (const text of ["a", "ad", "ada"]) await compose(text);
  await tap(1);
  await compose("teh");
  await commit("the ");
  await eventually(values(page), ["ada", "the ", "one two"]);

  // A keyboard corrects a word that it has committed.
  await compose("then", { replacementStart: 1, replacementEnd: 4 });
  await commit("then");
  await eventually(values(page), ["ada", "then ", "one two"]);
  await tap(0);
  await person.keyboard.press("End");
  await commit("👩‍👩‍👧é😀");
  await edit("deleteBackward");
  await eventually(values(page), ["ada👩‍👩‍👧é", "then ", "one two"]);
  for (let i = 0; i < 3; i++) await edit("deleteBackward");
  await edit("deleteBackward", "Backspace");
  await eventually(values(page), ["a", "then ", "one two"]);

  await compose("にほん");
  await compose("日本");
  await person.keyboard.press("Tab");
  await person.keyboard.press("Tab");
  await person.keyboard.press("End");
  await edit("deleteWordBackward");
  await compose("more");
  await person.keyboard.press("Enter");
  await eventually(answer(page), "one more");
  assert.deepEqual(await values(page)(), ["a日本", "then ", "one more"]);
}

const ask = (page, question) => page.evaluate(`setTimeout(() => { window.answer = ${question} })`);

async function dialogs() {
  await tab("Other", "");
  const page = await tab("Asks", `<input><iframe src="${serve("Frame", "", "localhost")}"></iframe>`);
  const opened = new Promise((resolve) => page.once("dialog", resolve));
  await ask(page, "confirm('Really?')");
  await opened;
  await open();
  await sees("Take control to answer");
  await takeControl();
  await button("OK").waitFor();
  await button("Give back control").tap();
  await takeControl();
  await button("Other").tap();
  await shows("Other");
  await sees("Another tab has a dialog open");
  await person.locator(".tabs .asks").tap();
  await sees("Really?");
  await person.reload();
  await takeControl();
  await button("OK").tap();
  await eventually(answer(page), true);

  const frame = page.frames()[1];
  await ask(frame, "prompt('Your name?', 'nobody')");
  await sees("Your name?");
  await type("Ada\n");
  await eventually(answer(frame), "Ada");

  await shows("Asks");
  await tap(0);
  await type("x");
  await eventually(values(page), ["x"]);
  await ask(page, `(onbeforeunload = () => true, location = "/Other")`);
  await sees("Leave this page?");
  await button("OK").tap();
  await eventually(() => new URL(page.url()).pathname, "/Other");
}

async function playwright() {
  client = await chromium.connectOverCDP(address, { timeout: 0 });
  const page = await client.newPage({ viewport });
  await page.goto(serve("Asks", ""), { timeout: 0 });
  const url = await invite();
  await ask(page, "confirm('Really?')");
  await open(url);
  await sees("Really?");
  await person.reload();
  await button("OK").tap();
  await eventually(answer(page), true);

  // What the person leaves open gets the client's answer, as does the next.
  await ask(page, "confirm('And this?')");
  await sees("And this?");
  await button("Hand back").tap();
  await eventually(answer(page), false);
  assert.equal(await page.evaluate(() => prompt("Anyone?")), null);
}

// The client never enables Page.
async function unheard() {
  client = await CDP({ target: address, local: true });
  const { targetId } = await client.send("Target.createTarget", { url: serve("Asks", "") });
  const { sessionId } = await client.send("Target.attachToTarget", { targetId, flatten: true });
  const page = {
    evaluate: async (expression) =>
      (await client.send("Runtime.evaluate", { expression }, sessionId)).result.value,
  };
  await eventually(() => page.evaluate("document.title"), "Asks");
  const url = await invite();
  await page.evaluate("0");
  await ask(page, "confirm('Really?')");
  await open(url);
  await button("OK").tap();
  await eventually(() => page.evaluate("window.answer"), true);
  await ask(page, "confirm('And this?')");
  await sees("And this?");
  await button("Hand back").tap();
  await eventually(() => page.evaluate("window.answer"), false);
}

// In a handoff, a dialog outlasts its frame while the client's answer waits, or while only the node has been told of it.
async function orphans() {
  client = await puppeteer.connect({ browserWSEndpoint: address.replace("session=", "session=beside-") });
  const neighbour = await client.newPage();
  for (const hears of ["early", "midway", "late", "never"]) {
    for (const ending of ["answers", "leaves"]) {
      const name = `${hears}-${ending}-`;
      const cdp = await CDP({ target: address.replace("session=", `session=${name}`), local: true });
      const url = serve(
        "Asks",
        `<iframe src="${serve("Frame", "<script>onmessage = () => alert(1)</script>", "localhost")}"></iframe>`,
      );
      const { targetId } = await cdp.send("Target.createTarget", { url });
      const { sessionId } = await cdp.send("Target.attachToTarget", { targetId, flatten: true });
      const send = (method, params) => cdp.send(method, params, sessionId).catch(() => {});
      const run = async (expression) => (await send("Runtime.evaluate", { expression }))?.result.value;
      await eventually(() => run("document.title + document.readyState"), "Askscomplete");
      if (hears === "early") await send("Page.enable");
      cdp.on("Page.javascriptDialogOpening", () => send("Page.handleJavaScriptDialog", { accept: false }));
      const link = await cdp.send("Browserpool.beginHandoff");
      await person.goto("about:blank");
      await open(link.url);
      await shows("Asks");
      if (hears === "midway") await send("Page.enable");
      await run("frames[0].postMessage(1, '*')");
      await sees("The page says");
      if (hears === "late") await send("Page.enable");
      await run("document.querySelector('iframe').remove()");
      if (ending === "answers") {
        await person.keyboard.press("Enter");
        await button("Hand back").tap();
        await sees("Handed back");
      }
      await cdp.close();
      await eventually(async () => JSON.stringify(await api("GET", "/sessions")).includes(name), false);
      await neighbour.goto(serve("Beside", ""), { timeout: 60_000 });
    }
  }
}

async function choices() {
  const heard = "oninput='report(event)' onchange='report(event)'";
  const report = `<script>report = ({ type, target }) =>
    top.postMessage(type + " " + ([...target.selectedOptions ?? []].map((one) => one.label).join() || target.value), "*")</script>`;
  const select = (options, more = "") =>
    `<select ${heard} ${more} style='width:100%;height:50px'>${options}</select>`;
  const many = Array.from({ length: 1000 }, (_, i) => `<option>Town ${i}`).join("");
  const page = await begin(
    "Choices",
    select(
      "<option>None<optgroup label=Fruit><option>&lt;b>Fig<option disabled>Kiwi</optgroup><optgroup label=Off disabled><option>Nut",
    ) +
      select(many) +
      `<div><template shadowrootmode=closed>${select("<option>Out<option>Shadow")}</template></div>
      <iframe src="${serve("Far", select("<option>Out<option>Far") + report, "localhost")}"></iframe>
      <iframe src="${serve("Near", select("<option>Out<option>Near") + report)}"></iframe>
      ${select("<option>A<option>B<option>C", "multiple size=2")}<input type=date ${heard}><input>
      ${report}<script>heard = []; onmessage = ({ data }) => heard.push(data)</script>`,
  );
  for (const frame of page.frames()) {
    await frame.evaluate(() => {
      Element.prototype.matches = window.Event = () => top.postMessage("noticed", "*");
    });
  }
  const option = (name) => person.getByRole("option", { name, exact: true });
  const expectEvents = async (value) => {
    await eventually(() => page.evaluate(() => heard.slice(-2)), [`input ${value}`, `change ${value}`]);
  };
  await tap(0);
  await sees("Fruit");
  assert.ok((await option("Kiwi").isDisabled()) && (await option("Nut").isDisabled()));
  if (process.env.SCREENSHOTS) await person.screenshot({ path: `${process.env.SCREENSHOTS}/choices.png` });
  await option("<b>Fig").tap();
  await expectEvents("<b>Fig");
  await person.keyboard.press("Space");
  await option("None").waitFor();
  await person.keyboard.press("ArrowUp");
  await person.keyboard.press("Enter");
  await expectEvents("None");
  await tap(1);
  await person.getByLabel("Find a choice").fill("999");
  await option("Town 999").tap();
  await expectEvents("Town 999");
  for (const [row, name] of [
    [2, "Shadow"],
    [3, "Far"],
    [4, "Near"],
  ]) {
    await tap(row);
    await option(name).tap();
    await expectEvents(name);
  }
  await tap(5);
  await option("C").waitFor();
  for (const name of ["A", "B", "C"]) {
    if ((await option(name).getAttribute("aria-selected")) !== `${name !== "B"}`) await option(name).tap();
  }
  await button("OK").tap();
  await expectEvents("A,C");
  await tap(6);
  await person.getByLabel("Value").fill("2031-02-03");
  await button("OK").tap();
  await expectEvents("2031-02-03");

  // Cancelling changes nothing, and leaves no window of Chrome's to take the next input.
  await tap(0);
  await button("Cancel").tap();
  await tap(7);
  await type("after");
  await eventually(values(page), ["2031-02-03", "after"]);
  await expectEvents("2031-02-03");
  assert.ok(!(await page.evaluate(() => heard.includes("noticed"))));
}

async function stall() {
  const page = await begin("Form", "<input><input>");
  await tap(0);
  await type("one");
  await eventually(values(page), ["one", ""]);
  const stalled = line.stall();
  await type("late");
  await sees("The connection has stalled");
  await stalled.closed;
  await sees("may not have reached the page");
  await shows("Form");
  assert.match(await warning(), /may not have reached the page/);
  await tap(1);
  stalled.deliver();
  await type("two");
  await eventually(values(page), ["one", "two"]);
}

async function trouble() {
  const page = await begin("Form", "<input autofocus>");
  const cdp = await page.createCDPSession();
  await cdp.send("Runtime.enable");
  await tap(0);
  await ask(page, "(() => { for (;;); })()");
  await sees("The page is not responding");
  await type("x");
  await sees("may not have reached the page");
  await cdp.send("Runtime.terminateExecution");
  await person.locator(".live:not(.stalled)").waitFor();
  assert.deepEqual(await values(page)(), [""]);

  cdp.send("Page.crash").catch(() => {}); // it has no reply
  await sees("The page has crashed");
  await person.reload();
  await sees("The page has crashed");
  await takeControl();
  await button("Reload the page").tap();
  await person.locator(".pictured:not(.stalled)").waitFor();
  await tap(0);
  await type("back");
  await eventually(
    async () =>
      (await cdp.send("Runtime.evaluate", { expression: "document.querySelector('input').value" })).result
        .value,
    "back",
  );
}

async function older() {
  const page = await begin("Asks", "<button onclick=\"window.answer = confirm('Really?')\">");
  await sees("runs an earlier release");
  await tap(0);
  await button("OK").tap();
  await eventually(answer(page), true);
}

async function stranger() {
  await open((await invite()).replace("/shop/", "/rival/"));
  await sees("This is a session of the tenant rival");
}

const plays = {
  tabs,
  composing,
  dialogs,
  playwright,
  unheard,
  orphans,
  choices,
  stall,
  trouble,
  older,
  stranger,
};
for (const part of parts) {
  const words = part.split(" ");
  console.log("playing", part);
  await arrive(...words);
  try {
    await plays[words[0]]();
  } catch (error) {
    console.error(part, error, "The person sees:", await person.locator("body").innerText());
    process.exitCode = 1;
  }
  await person.close();
  await client?.close();
  client = undefined;
}
await leave();
server.close().closeAllConnections();
console.log("done");
