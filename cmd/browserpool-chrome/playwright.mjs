// Prints where the Playwright of the current folder looks for each kind of Chromium. It has no call
// that says so for the headless shell, but names the path when it finds nothing there.
import { createRequire } from "node:module";

const require = createRequire(`${process.cwd()}/`);
const installed = ["@playwright/test", "playwright", "playwright-core"].find((name) => {
  try {
    return require.resolve(name);
  } catch {
    return false;
  }
});
if (installed) {
  const { chromium } = require(installed);
  for (const headless of [true, false]) {
    await chromium.launch({ headless }).catch((/** @type {Error} */ error) => {
      const path = error.message.match(/Executable doesn't exist at (.*)/)?.[1];
      if (path) console.log(path);
    });
  }
}
