// An ordinary suite: nothing in this folder knows where its browser is.
import { tmpdir } from "node:os";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  outputDir: `${tmpdir()}/playwright-results`,
  fullyParallel: true,
  workers: 3,
  timeout: 80_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: { baseURL: "http://localhost:3000" },
  webServer: { command: "node ../app/server.mjs 3000", url: "http://localhost:3000" },
});
