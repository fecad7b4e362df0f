// The fields of a watch's form, and the way between what they hold and the watch's JSON.

/**
 * @typedef {object} Field
 * @property {string} name its path in the watch's JSON, by which the server's refusals name it too
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [example]
 * @property {"lines" | "number" | "seconds"} [kind] seconds are milliseconds in the JSON
 * @property {[number, number]} [range] of a number, or of seconds
 * @property {Record<string, string>} [choices] the only values, with their labels
 * @property {string[]} [suggestions]
 */

/** @typedef {{[name: string]: string | number | boolean | string[] | Definition | null | undefined}} Definition a watch's JSON */
/** @typedef {Record<string, string>} Texts what fields hold, by name */

/** @type {Record<string, Field[]>} */
export const groups = {
  "What to watch": [
    {
      name: "urls",
      label: "Pages",
      kind: "lines",
      hint: "One address on each line.",
      example: "https://example.com/pricing",
    },
    { name: "name", label: "Name", hint: "For mail and lists. By default, the first address." },
  ],
  "What counts as a change": [
    {
      name: "include",
      label: "Only these elements",
      kind: "lines",
      hint: "One CSS selector on each line.",
      example: "main",
    },
    {
      name: "ignore",
      label: "Ignore these elements",
      kind: "lines",
      hint: "One CSS selector on each line.",
      example: ".advert",
    },
    {
      name: "ignoreText",
      label: "Ignore this text",
      kind: "lines",
      hint: "One regular expression on each line.",
      example: "\\d+ minutes ago",
    },
  ],
  "For a slow page": [
    {
      name: "request.gotoOptions.timeout",
      label: "Time limit",
      kind: "seconds",
      range: [0, 86400],
      hint: "In seconds, for the page and then for the element.",
      example: "30",
    },
    {
      name: "request.waitForSelector.selector",
      label: "Wait for this element",
      hint: "A CSS selector of something that comes late.",
      example: ".price",
    },
    {
      name: "request.waitForTimeout",
      label: "Extra wait",
      kind: "seconds",
      range: [0, 86400],
      hint: "In seconds, once the page has loaded.",
      example: "0",
    },
  ],
  When: [
    {
      name: "schedule",
      label: "Schedule",
      hint: "hourly, daily, weekly, monthly, an interval such as 15m, or a cron line.",
      suggestions: ["hourly", "daily", "weekly", "monthly", "15m", "0 9 * * mon-fri"],
    },
    { name: "timezone", label: "Time zone", suggestions: Intl.supportedValuesOf("timeZone") },
    { name: "startAt", label: "Counted from", hint: "By default, now.", example: "2027-01-31T09:00" },
  ],
  "Whom to tell": [
    {
      name: "notify",
      label: "Notify",
      choices: { change: "On a change", always: "On every run", never: "Never" },
    },
    { name: "email", label: "Email", hint: "Addresses, with commas between.", example: "name@example.com" },
    { name: "webhook", label: "Webhook", example: "https://example.com/hook" },
    {
      name: "webhookSecret",
      label: "Webhook secret",
      hint: "What calls are signed with. By default, one is made.",
    },
  ],
  "What to keep": [
    {
      name: "format",
      label: "Archive",
      choices: { screenshot: "Screenshot", pdf: "PDF", html: "HTML", none: "Nothing" },
    },
    { name: "history", label: "Runs to keep", kind: "number", range: [1, 1000], example: "50" },
  ],
  "As whom": [
    {
      name: "device",
      label: "Device",
      hint: "By default, a desktop.",
      suggestions: ["iPhone 15", "Pixel 5", "iPad Pro"],
    },
    { name: "profile", label: "Profile" },
    { name: "cookies", label: "Cookie jar" },
  ],
};

export const fields = Object.values(groups).flat();

/**
 * @param {Definition} watch
 * @returns {Texts}
 */
export function textsOf(watch) {
  return Object.fromEntries(
    fields.map(({ name, kind }) => {
      const value = name
        .split(".")
        .reduce((holder, key) => Object(holder)[key], /** @type {unknown} */ (watch));
      if (kind === "seconds" && typeof value === "number") return [name, `${value / 1000}`];
      return [name, [value ?? ""].flat().join(kind === "lines" ? "\n" : ", ")];
    }),
  );
}

/**
 * Returns the fields of a PATCH that gives a watch these texts. An empty one becomes null, which means its default.
 * What the form doesn't show of the watch's request is kept.
 * @param {Definition} watch
 * @param {Texts} texts those that have been changed
 */
export function changesOf(watch, texts) {
  /** @type {Definition} */
  const changes = {};
  /** @type {{gotoOptions?: Definition, waitForSelector?: Definition, waitForTimeout?: Definition[string]}} */
  const request = structuredClone(Object(watch.request));
  for (const field of fields.filter(({ name }) => name in texts)) {
    const value = jsonOf(field, texts[field.name].trim());
    const given = value ?? undefined;
    if (field.name.startsWith("request.")) changes.request = request;
    switch (field.name) {
      case "request.gotoOptions.timeout":
        request.gotoOptions = { ...request.gotoOptions, timeout: given };
        if (Object.values(request.gotoOptions).every((one) => one === undefined)) delete request.gotoOptions;
        request.waitForSelector &&= { ...request.waitForSelector, timeout: given };
        break;
      case "request.waitForSelector.selector":
        request.waitForSelector = given
          ? { timeout: request.gotoOptions?.timeout, ...request.waitForSelector, selector: given }
          : undefined;
        break;
      case "request.waitForTimeout":
        request.waitForTimeout = given;
        break;
      default:
        changes[field.name] = value;
    }
  }
  return changes;
}

/**
 * @param {Field} field
 * @param {string} text
 */
function jsonOf({ name, kind }, text) {
  if (text === "") return null;
  if (kind === "lines")
    return text.split(/\s*\n\s*/).map((line) => (name === "urls" ? withScheme(line) : line));
  if (kind === "seconds") return Math.round(Number(text) * 1000);
  return kind === "number" ? Number(text) : text;
}

/** @param {string} address */
function withScheme(address) {
  return /^[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)/.test(address) ? `https://${address}` : address;
}
