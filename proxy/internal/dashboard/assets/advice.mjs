// Says why a page of a watch failed, and what to do next, in the words of the watch's form.
import { duration, sentence } from "./format.mjs";

const askOperator = "ask whoever runs this server";

/** @type {Record<string, number>} */
const unitSeconds = { h: 3600, m: 60, s: 1, ms: 0.001 };

/**
 * The first row whose code and pattern fit is the answer, with the pattern's groups in it.
 * @type {[string, RegExp, string][]}
 */
const particular = [
  [
    "timeout",
    /^timed out after (.+?) waiting for the page to load/,
    "the page did not load within $1. Raise the watch's “Time limit”",
  ],
  [
    "timeout",
    /^timed out after (.+?) waiting for (".*") to be (?:attached|visible)/s,
    "the element $2 did not appear within $1. Check “Wait for this element”, or raise the watch's “Time limit”",
  ],
  [
    "timeout",
    /^timed out after (.+?) waiting for (?:waitFor|add|the event|")/,
    "a wait that was set through the API had not ended after $1. Check it with “browserpool watch show”",
  ],
  [
    "timeout",
    /^the request was not done within ([^;,]+)/,
    `the page took over $1, which is all that it is allowed. Shorten the watch's waits, or ${askOperator} for more`,
  ],
  [
    "element_not_found",
    /^nothing on the page matches \[(.*)\];/s,
    "nothing on the page matches $1. Pick the element again in the preview, for “Only these elements”. If it comes late, put it in “Wait for this element” too",
  ],
  [
    "page_error",
    /has no text; if it is filled in late/,
    "the page has no text. If that comes late, fill in “Wait for this element” or “Extra wait”",
  ],
  [
    "page_error",
    /('.*') is not a valid (?:selector|XPath)/s,
    "$1 is not a valid selector. Edit the watch, and correct it or pick the element in the preview",
  ],
  [
    "page_error",
    /^the page navigated/,
    "the page moved on while it was being read. Put something from the page that it leads to in “Wait for this element”",
  ],
  [
    "site_unreachable",
    /^(the frame .*); if it is of no interest/s,
    "$1. If it is of no interest, put it in “Ignore these elements”",
  ],
  [
    "error_status",
    /^(.* 40[137]\b.*)/,
    "$1. If it needs a login, give the watch a “Profile” or a “Cookie jar” that has one",
  ],
  ["error_status", /^(.* (?:429|5\d\d)\b.*)/, "$1. That may pass, and the next run will try again"],
];

/**
 * These follow the server's own cause, in place of its cure.
 * @type {Record<string, string>}
 */
const nextSteps = {
  address_refused: `Watch another address, or ${askOperator} to allow this one`,
  element_not_found: "Check the selector in the preview",
  error_status: "Check the address in “Pages”",
  job_abandoned: `Run it again, and if that fails too, ${askOperator}`,
  page_error: "Check the address in “Pages”, and try the preview",
  page_too_large: "Watch a part of it with “Only these elements”, or choose another “Archive”",
  queue_full: "Try again when the server is less busy",
  queue_timeout: "Try again when the server is less busy",
  resource_failed: "The next run will try again",
  site_unreachable: "Check the address in “Pages”, and that the site is up",
  timeout: "Raise the watch's “Time limit”, or try again",
};

/**
 * @param {string | undefined} code
 * @param {string} message the server's, which is written for callers of the API
 */
export function advice(code, message) {
  const text = plainDurations(message);
  for (const [wanted, pattern, answer] of particular) {
    const found = wanted === code && pattern.exec(text);
    if (found) return sentence(answer.replace(/\$(\d)/g, (_, group) => found[group]));
  }
  const next = nextSteps[code ?? ""];
  return next ? `${sentence(text.replace(/; [^;]*$/, ""))} ${next}.` : sentence(text);
}

/**
 * What the server's refusals say to callers of the API, and what to say instead.
 * @type {[RegExp, string][]}
 */
const rewordings = [
  [/^URL \d+ of \d+, (".*"): field "url"/s, "$1"],
  [/^field "[^"]*": expected length <= (\d+);.*/s, "this is too long; use up to $1 characters"],
  [/^(field|option) "[^"]*": /, ""],
  [/^(field|option) "[^"]*"/, "this"],
  [/; \/docs describes the fields$/, "; correct it"],
  [/, or (send a [^;]* as "html"|give a viewport)$/, ""],
  [/, or [^;"]*( --[a-z]|its tenant's modes)[^;"]*$/, `, or ${askOperator}`],
  [/; use "webhook"/, "; use “Webhook”"],
  [/; use one of Puppeteer's names/, "; use a name"],
  [/; add profile=NAME/, "; name one here"],
  [/give the zone as timezone/, "put the zone in “Time zone”"],
];

/**
 * Words a refusal of what the form has sent, to stand beside its field.
 * @param {string} message
 */
export function correction(message) {
  return sentence(rewordings.reduce((text, [api, own]) => text.replace(api, own), plainDurations(message)));
}

/**
 * Rewrites Go's durations, such as 1m0s, apart from any in quotes.
 * @param {string} text
 */
function plainDurations(text) {
  return text.replace(
    /"(?:\\.|[^\\"])*"|(?<=^| )((?:\d+h)?(?:\d+m)?[\d.]+m?s)(?=$|[ ;,)])/g,
    (whole, /** @type {string | undefined} */ span) => {
      if (!span) return whole;
      const parts = [...span.matchAll(/([\d.]+)(ms|[hms])/g)];
      const seconds = parts.reduce((sum, [, count, unit]) => sum + Number(count) * unitSeconds[unit], 0);
      return seconds >= 1 && seconds < 60 ? `${seconds} s` : duration(seconds).replace(/ 0 \w+$/, "");
    },
  );
}
