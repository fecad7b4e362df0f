// An ordinary suite for a site that is deployed already: nothing in this folder knows where its browser is.
import { tmpdir } from "node:os";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  outputDir: `${tmpdir()}/playwright-results`,
  workers: 1,
  timeout: 80_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: { baseURL: process.env.SITE, locale: "de-DE" },
});
