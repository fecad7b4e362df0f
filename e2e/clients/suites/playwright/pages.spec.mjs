import { expect, test } from "@playwright/test";

test.beforeEach(({ page }) => page.goto("/"));

const getJSON = (page, url, init) =>
  page.evaluate(async ([url, init]) => (await fetch(url, init)).json(), [url, init]);

test("is served by its own dev server", async ({ page }) => {
  await expect(page).toHaveTitle("Shop");
  expect(await getJSON(page, "/owner")).toBe("playwright");
});

test("fills in a form, with a mouse", async ({ page }) => {
  expect(await page.evaluate(() => matchMedia("(hover: hover) and (pointer: fine)").matches)).toBe(true);
  await page.getByLabel("Name").fill("Zoë 😀");
  await page.getByRole("button", { name: "Greet" }).click();
  await expect(page.locator("#result")).toHaveText("Hello, Zoë 😀");
});

test("selects and checks", async ({ page }) => {
  await page.getByLabel("Size").selectOption("L");
  await page.getByLabel("Gift").check();
  await expect(page.getByLabel("Size")).toHaveValue("L");
  await expect(page.getByLabel("Gift")).toBeChecked();
});

test("answers a dialog", async ({ page }) => {
  page.on("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Delete" }).click();
  await expect(page.locator("#result")).toHaveText("true");
});

test("opens a popup", async ({ page }) => {
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.getByText("Help").click()]);
  await expect(popup).toHaveTitle("Shop");
});

test("follows a redirect and goes back", async ({ page }) => {
  await page.goto("/redirect");
  await expect(page).toHaveURL("/?redirected");
  await page.goBack();
  await expect(page).toHaveURL("/");
});

test("sees a missing page's status", async ({ page }) => {
  expect((await page.goto("/absent")).status()).toBe(404);
});

test("posts a large body", async ({ page }) => {
  const body = "0123456789".repeat(60_000);
  expect(await getJSON(page, "/echo", { method: "POST", body })).toMatchObject({ method: "POST", body });
});

test("makes many requests at once", async ({ page }) => {
  const bodies = Array.from({ length: 40 }, (_, i) => String(i));
  const echoes = await Promise.all(bodies.map((body) => getJSON(page, "/echo", { method: "PUT", body })));
  expect(echoes.map((echo) => echo.body)).toEqual(bodies);
});

test("hears a websocket", async ({ page }) => {
  const first = () =>
    new Promise((resolve) => {
      new WebSocket(`ws://${location.host}/`).onmessage = (event) => resolve(event.data);
    });
  expect(await page.evaluate(first)).toBe("reload");
});

test("hears an event stream that stays open", async ({ page }) => {
  const first = () =>
    new Promise((resolve) => {
      new EventSource("/events").onmessage = (event) => resolve(event.data);
    });
  expect(await page.evaluate(first)).toBe("first");
});

test("is a secure context", async ({ page }) => {
  expect(await page.evaluate(() => isSecureContext && typeof crypto.subtle)).toBe("object");
});

test("mocks a route", async ({ page }) => {
  await page.route("/owner", (route) => route.fulfill({ json: "mock" }));
  expect(await getJSON(page, "/owner")).toBe("mock");
});

test("sends cookies and headers", async ({ page, context, baseURL }) => {
  await context.addCookies([{ name: "cart", value: "3", url: baseURL }]);
  await page.setExtraHTTPHeaders({ "x-test": "yes" });
  expect((await getJSON(page, "/echo")).headers).toMatchObject({ cookie: "cart=3", "x-test": "yes" });
});

test("keeps contexts apart, and restores storage", async ({ page, context, browser }) => {
  await page.evaluate(() => localStorage.setItem("user", "ada"));
  for (const [storageState, user] of [
    [undefined, null],
    [await context.storageState(), "ada"],
  ]) {
    const other = await browser.newPage({ storageState });
    await other.goto("/");
    expect(await other.evaluate(() => localStorage.getItem("user"))).toBe(user);
    await other.close();
  }
});

test("runs a worker that fetches", async ({ page }) => {
  const ask = () =>
    new Promise((resolve) => {
      const source = `fetch("${origin}/owner").then((r) => r.json()).then(postMessage)`;
      new Worker(URL.createObjectURL(new Blob([source]))).onmessage = (event) => resolve(event.data);
    });
  expect(await page.evaluate(ask)).toBe("playwright");
});

test("takes a screenshot and a PDF", async ({ page }) => {
  expect((await page.screenshot()).readUInt32BE(16)).toBe(1280);
  expect((await page.pdf()).toString("latin1", 0, 5)).toBe("%PDF-");
});

test("passes any string both ways", async ({ page }) => {
  expect(await page.evaluate((text) => `${text}!`, '\u0000"\\<\u2028😀')).toBe('\u0000"\\<\u2028😀!');
});

test.describe("on a German phone", () => {
  test.use({
    locale: "de-DE",
    timezoneId: "Europe/Berlin",
    viewport: { width: 390, height: 800 },
    geolocation: { latitude: 52, longitude: 13 },
    permissions: ["geolocation"],
  });

  test("has its language, zone and size", async ({ page }) => {
    const seen = () => [navigator.language, new Date(0).getHours(), innerWidth];
    expect(await page.evaluate(seen)).toEqual(["de-DE", 1, 390]);
  });

  test("has its place", async ({ page }) => {
    const latitude = () =>
      new Promise((resolve) => navigator.geolocation.getCurrentPosition((p) => resolve(p.coords.latitude)));
    expect(await page.evaluate(latitude)).toBe(52);
  });
});
