// A person with a phone, played in the Chrome at ENDPOINT, and a session that they are shown over a line that can fail.
// Arguments: NODE TOKEN "PART VIEW [MODE]"..., where VIEW is handoff, dashboard or embedded.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { chromium } from "playwright-core";
import { args, endpoint } from "./support.mjs";

const [node, token] = args;
export const parts = args.slice(2);
export const viewport = { width: 400, height: 500 };

export async function api(method, route, body) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`http://${node}${route}`, { method, headers, body: JSON.stringify(body) });
  assert.ok(response.ok, `${route}: ${response.status}`);
  return response.json().catch(() => undefined);
}

export let view, address, person, keyboard;
let made, name;

const pairs = new Set();
const front = createServer((near) => {
  const [host, port] = node.split(":");
  const pair = { near, far: connect(port, host) };
  pairs.add(pair);
  for (const [from, to] of [
    [near, pair.far],
    [pair.far, near],
  ]) {
    from.on("data", (data) => (pair.held ? to === pair.far && pair.held.push(data) : to.write(data)));
    from.on("error", () => {}).on("close", () => pair.held || to.destroy());
  }
  near.on("data", (data) => (pair.live ||= data.includes("browserpool.live")));
});
await once(front.listen(0, "127.0.0.1"), "listening");
const base = `http://127.0.0.1:${front.address().port}`;

export const line = {
  cut() {
    for (const { near, far } of pairs) for (const socket of [near, far]) socket.destroy();
    pairs.clear();
  },
  // Holds up the view's socket. What the person sends meanwhile is delivered late, by the function that is returned.
  stall() {
    const pair = [...pairs].findLast(({ live }) => live);
    pair.held = [];
    return { closed: once(pair.far, "close"), deliver: () => pair.far.write(Buffer.concat(pair.held)) };
  },
};

const browser = await chromium.connectOverCDP(endpoint);

// Gives a part a session and a phone of its own.
export async function arrive(part, kind, mode = "shared") {
  view = kind;
  made = view === "embedded" && (await api("POST", "/v1/sessions", {}));
  name = `${part}-${view}-${mode}`;
  address = made ? made.connectUrl : `ws://${node}/?token=${token}&session=${name}&mode=${mode}`;
  person = await browser.newPage({ viewport: { width: 390, height: 900 }, hasTouch: true, isMobile: true });
  person.setDefaultTimeout(60_000);
  person.on("pageerror", assert.ifError);
  keyboard = await person.context().newCDPSession(person);
}

export const button = (name) => person.getByRole("button", { name, exact: true });

export async function sees(text) {
  await person.getByText(text).first().waitFor();
  console.log("saw", text);
}

// Returns the address of the view. For a handoff, that begins it.
export async function invite() {
  if (view === "dashboard") return `${base}/dashboard#/sessions/shop/${name}`;
  const url = made
    ? (await api("GET", `/v1/sessions/${made.id}/debug`)).debuggerFullscreenUrl
    : (await api("POST", `/sessions/${name}/handoff`)).url;
  return url.replace(new URL(url).origin, base);
}

export async function open(url) {
  await person.goto(url ?? (await invite()));
  if (view !== "dashboard") return;
  await person.getByLabel("Access token").fill(token);
  await person.keyboard.press("Enter");
}

export async function takeControl() {
  if (view === "dashboard") await button("Take control").tap();
}

export async function shows(title) {
  await person.locator(".pictured:not(.ended) .tabs [aria-pressed=true]", { hasText: title }).waitFor();
  console.log("saw", title);
}

// Taps the nth of the page's rows, each of which is 50 pixels high.
export async function tap(row) {
  const canvas = person.locator(".pictured canvas[width]");
  const { width } = await canvas.boundingBox();
  await canvas.tap({ position: { x: width / 20, y: ((row * 50 + 25) * width) / viewport.width } });
}

export async function leave() {
  await browser.close();
  line.cut();
  front.close();
}
