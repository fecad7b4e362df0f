// What the dashboard's scripts share: a page in the Chrome at ENDPOINT, and ways to use it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { endpoint } from "./support.mjs";

const patience = 60_000;
const laptop = { width: 1280, height: 860 };

// Each one that passes prints a line, so that the test can tell a slow script from a stuck one.
export async function eventually(read, wanted) {
  const deadline = Date.now() + patience;
  while (Date.now() < deadline && !isDeepStrictEqual(await read(), wanted)) await sleep(50);
  assert.deepEqual(await read(), wanted);
  console.log("saw", JSON.stringify(wanted));
}

// An error in the page's console is a fault unless it matches `expected`. With a folder, `look` saves pictures there.
export async function openViewer(expected, folder) {
  const viewer = await chromium.connectOverCDP(endpoint);
  const page = await viewer.newPage({ viewport: laptop });
  page.setDefaultTimeout(patience);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (line) => line.type() === "error" && !expected.test(line.text()) && faults.push(line.text()),
  );
  const field = (name) => page.getByLabel(name, { exact: true });
  return {
    page,
    field,
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    region: (name) => page.getByRole("region", { name, exact: true }),
    async signIn(token) {
      await field("Access token").fill(token);
      await page.keyboard.press("Enter");
    },
    // Checks that the page fits a phone and a laptop.
    async look(name) {
      for (const [size, viewport] of Object.entries({ phone: { width: 360, height: 740 }, laptop })) {
        await page.setViewportSize(viewport);
        assert.equal(
          await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth),
          0,
          name,
        );
        for (const colorScheme of folder ? ["dark", "light"] : []) {
          await page.emulateMedia({ colorScheme });
          await page.screenshot({ path: `${folder}/${name}-${size}-${colorScheme}.png`, fullPage: true });
        }
      }
    },
    async finish() {
      assert.deepEqual(faults, []);
      await viewer.close();
    },
  };
}
