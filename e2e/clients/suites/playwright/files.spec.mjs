import { mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "@playwright/test";
import { content, digest } from "../app/server.mjs";

test.beforeEach(({ page }) => page.goto("/"));

function write(name, size = 1000, seed = name) {
  const path = test.info().outputPath(name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content(seed, size));
  return path;
}

const received = (name, size = 1000, seed = name) => `${name} ${digest(content(seed, size))}`;

async function download(page, query, from = page) {
  const url = `/download?${new URLSearchParams(query)}`;
  return (await Promise.all([page.waitForEvent("download"), from.evaluate((url) => save(url), url)]))[0];
}

async function addFrame(page) {
  await page.evaluate(() => document.body.insertAdjacentHTML("afterbegin", '<iframe src="/?in"></iframe>'));
  await expect(page.frameLocator("iframe").locator("#result")).toBeAttached();
  await page.frames()[1].waitForLoadState();
  return page.frames()[1];
}

const files = [
  ["report.csv", 1000],
  ["empty.txt", 0],
  ["large.bin", 12_000_000],
  ["Résumé 100% #1 & 日本語.pdf", 1000],
];

for (const [name, size] of files) {
  test(`uploads ${name}`, async ({ page }) => {
    await page.locator("#one").setInputFiles(write(name, size));
    await expect(page.locator("#result")).toHaveText(received(name, size));
  });

  test(`saves ${name}`, async ({ page }) => {
    const file = await download(page, { name, size });
    await file.saveAs(test.info().outputPath(name));
    expect(file.suggestedFilename()).toBe(name);
    expect(digest(readFileSync(test.info().outputPath(name)))).toBe(digest(content(name, size)));
  });
}

test("uploads two files of one name", async ({ page }) => {
  await page.locator("#many").setInputFiles([write("a/x.txt", 9, "a"), write("b/x.txt", 9, "b")]);
  const both = [received("x.txt", 9, "a"), received("x.txt", 9, "b")];
  await expect(page.locator("#result")).toHaveText(both.sort().join("; "));
});

test("uploads a folder", async ({ page }) => {
  write("album/deep/b.jpg");
  await page.locator("#folder").setInputFiles(dirname(write("album/a.jpg")));
  await expect(page.locator("#result")).toHaveText(
    `${received("album/a.jpg")}; ${received("album/deep/b.jpg")}`,
  );
});

test("uploads through the file chooser", async ({ page }) => {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.getByText("Attach").click()]);
  await chooser.setFiles(write("chosen.txt"));
  await expect(page.locator("#result")).toHaveText(received("chosen.txt"));
});

test("uploads a file again after it has changed", async ({ page }) => {
  for (const size of [10, 20]) {
    await page.locator("#one").setInputFiles(write("draft.txt", size));
    await expect(page.locator("#result")).toHaveText(received("draft.txt", size));
    await page.reload();
  }
});

test("uploads a buffer", async ({ page }) => {
  const file = { name: "memory.txt", mimeType: "text/plain", buffer: content("memory.txt", 1000) };
  await page.locator("#one").setInputFiles(file);
  await expect(page.locator("#result")).toHaveText(received("memory.txt"));
});

test("keeps an upload's type and date", async ({ page }) => {
  const path = write("old.png");
  utimesSync(path, 1_600_000_000, 1_600_000_000);
  await page.locator("#one").setInputFiles(path);
  const seen = await page.evaluate(() => [one.files[0].type, one.files[0].lastModified]);
  expect(seen).toEqual(["image/png", 1_600_000_000_000]);
});

test("uploads in a frame", async ({ page }) => {
  const frame = await addFrame(page);
  await frame.locator("#one").setInputFiles(write("framed.txt"));
  await expect(frame.locator("#result")).toHaveText(received("framed.txt"));
});

test("downloads from a frame", async ({ page }) => {
  const file = await download(page, { name: "framed.txt", size: 50 }, await addFrame(page));
  expect(readFileSync(await file.path())).toEqual(content("framed.txt", 50));
});

test("downloads what the page made", async ({ page }) => {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.evaluate(() => save(URL.createObjectURL(new Blob(["a,b"])), "export.csv")),
  ]);
  expect(String(await buffer(await file.createReadStream()))).toBe("a,b");
});

test("downloads two files of one name", async ({ page }) => {
  const first = await download(page, { name: "same.bin", size: 900_000, seed: "first" });
  const second = await download(page, { name: "same.bin", size: 900, seed: "second" });
  expect(digest(readFileSync(await first.path()))).toBe(digest(content("first", 900_000)));
  expect(digest(readFileSync(await second.path()))).toBe(digest(content("second", 900)));
});

test("uploads what it downloaded", async ({ page }) => {
  const path = test.info().outputPath("round.bin");
  await (await download(page, { name: "round.bin", size: 1000 })).saveAs(path);
  await page.locator("#one").setInputFiles(path);
  await expect(page.locator("#result")).toHaveText(received("round.bin"));
});

test("cancels a download", async ({ page }) => {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.evaluate(() => save("/events", "endless.txt")),
  ]);
  await file.cancel();
  expect(await file.failure()).toBe("canceled");
});
