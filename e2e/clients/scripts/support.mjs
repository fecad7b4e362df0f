// What the scripts share. Each is run as: node SCRIPT ENDPOINT SITE [ARGUMENT...]
import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

export const [endpoint, site, ...args] = process.argv.slice(2);

export function connectPuppeteer() {
  return puppeteer.connect(
    endpoint.startsWith("ws") ? { browserWSEndpoint: endpoint } : { browserURL: endpoint },
  );
}

// The second half of a visitor (see harness.Client): report, then print the title for each line of input.
export async function reportAndStay(greeting, picture, title) {
  const isPNG = Buffer.from(picture).toString("latin1", 1, 4) === "PNG";
  console.log(greeting, isPNG ? "image/png" : "not a PNG");
  for await (const _ of createInterface({ input: process.stdin })) {
    console.log(await title());
  }
}
