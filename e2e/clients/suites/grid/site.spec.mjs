import { expect, test } from "@playwright/test";

test.beforeEach(({ page }) => page.goto("/"));

test("fills in a form", async ({ page }) => {
  await page.locator("#name").fill("pool");
  await page.locator("#greet").click();
  await expect(page.locator("#greeting")).toHaveText("Hello, pool");
});

test("has a popup wait until it is set up", async ({ page, context }) => {
  await context.addInitScript(() => {
    window.prepared = true;
  });
  await context.route("/popup.html", (route) =>
    route.fulfill({ contentType: "text/html", body: "<script>document.title = window.prepared</script>" }),
  );
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.locator("#popup").click()]);
  await expect(popup).toHaveTitle("true");
});

test("has its language", async ({ page }) => {
  await page.goto("/language");
  await expect(page.locator("body")).toHaveText("de-DE");
});

test("hears of a download", async ({ page }) => {
  const [file] = await Promise.all([page.waitForEvent("download"), page.locator("#download").click()]);
  expect([file.suggestedFilename(), await file.failure()]).toEqual(["report.txt", null]);
});
