// What the compare-* scripts share. Their arguments are the address of a site whose
// certificate nobody trusts, and a folder for downloads.
import { isDeepStrictEqual } from "node:util";
import { args, site } from "./support.mjs";

export const [untrusted, folder] = args;
export const home = `${site}/compare/`;
export const crossSiteHome = home.replace("127.0.0.1", "localhost");
export const report = "quarterly figures";
export const patience = 40_000;

export const path = (url) => (url.startsWith("http") ? new URL(url).pathname : url);
export const names = (cookies) => cookies.map(({ name, value }) => `${name}=${value}`).sort();
export const netError = (error) => error.message.match(/net::\w+/)?.[0] ?? error.message;
export const pdfSummary = (pdf) => {
  const text = Buffer.from(pdf).toString("latin1");
  return [text.slice(0, 5), text.match(/\/Type \/Page\b/g).length];
};

// The next event that passes a test.
export const next = (emitter, event, test = () => true) =>
  new Promise((resolve) => emitter.on(event, (value) => test(value) && resolve(value)));

// Prints what a scenario observes, and fails the script unless that is what is wanted.
export async function observe(name, want, scenario) {
  let timer;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, patience, "timed out");
  });
  const got = await Promise.race([scenario().catch((error) => error.stack), late]);
  clearTimeout(timer);
  console.log(`${name}: ${JSON.stringify(got)}`);
  if (!isDeepStrictEqual(got, want)) {
    console.error(`${name}: got ${JSON.stringify(got)}, want ${JSON.stringify(want)}`);
    process.exitCode = 1;
  }
}

/**
 * Prints an observation that differs between versions of Chrome, and must not between runs on one.
 * @param {string} name
 * @param {() => Promise<unknown>} scenario
 */
export async function compareOnly(name, scenario) {
  console.log(`${name}: ${JSON.stringify(await scenario())}`);
}
