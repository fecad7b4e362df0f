import { toast } from "../actions.mjs";
import { call, getJSON, path, reason } from "../api.mjs";
import { h } from "../dom.mjs";
import { sentence } from "../format.mjs";
import { Remote } from "../remote.mjs";
import { button, heading } from "../widgets.mjs";

/** @import { Page } from "../types.mjs" */
/** @typedef {Record<string, string | number | string[] | undefined>} Values a watch's fields */

/**
 * @typedef {object} Field
 * @property {string} name in the watch's JSON
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [example]
 * @property {"lines" | "number"} [kind]
 * @property {Record<string, string>} [choices] the only values, with their labels
 * @property {string[]} [suggestions]
 */

/** @type {Record<string, Field[]>} */
const groups = {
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
  "What to keep": [
    {
      name: "format",
      label: "Archive",
      choices: { screenshot: "Screenshot", pdf: "PDF", html: "HTML", none: "Nothing" },
    },
    { name: "history", label: "Runs to keep", kind: "number", example: "50" },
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

/** @returns {Page} */
export function addWatchPage() {
  const values = { schedule: "daily", timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const element = form(values, "POST", "watches", "Add watch");
  return { title: "Add a watch", render: () => [heading("Add a watch"), element] };
}

/**
 * @param {string} id
 * @returns {Page}
 */
export function editWatchPage(id) {
  const route = path`watches/${id}`;
  const remote = new Remote(async () => form(await getJSON(route), "PATCH", route, "Save"));
  return {
    title: "Edit a watch",
    render: () => [heading("Edit a watch"), remote.problem(), remote.read("once")],
  };
}

/**
 * The form is made once, so a refresh leaves what is typed alone.
 * @param {Values} values
 * @param {string} method
 * @param {string} route
 * @param {string} verb
 */
function form(values, method, route, verb) {
  const problem = h("p.why", { role: "alert" });
  const submit = h("button.primary", { type: "submit" }, verb);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.toggleAttribute("disabled", true);
    try {
      const json = read(new FormData(/** @type {HTMLFormElement} */ (event.target)));
      const { id } = await (await call(method, route, { json })).json();
      toast("Saved the watch.", "good");
      location.hash = path`#/watches/${id}`;
    } catch (error) {
      problem.textContent = sentence(reason(error));
      problem.scrollIntoView({ block: "nearest" });
      submit.toggleAttribute("disabled", false);
    }
  };
  const sets = Object.entries(groups).map(([title, fields]) =>
    h(
      "div.fields",
      { role: "group", "aria-label": title },
      h("h2", {}, title),
      h("div", {}, ...fields.map((field) => labelled(field, values[field.name]))),
    ),
  );
  const cancel = button("Cancel", () => location.assign(`#/${route}`));
  return h("form.card.watch-form", { onsubmit }, ...sets, h("div.buttons", {}, problem, cancel, submit));
}

/**
 * @param {Field} field
 * @param {Values[string]} value
 */
function labelled(field, value = "") {
  const { name, label, hint, suggestions } = field;
  return h(
    "div.field",
    {},
    h("label", { for: name }, label),
    control(field, [value].flat().join(field.kind === "lines" ? "\n" : ", ")),
    suggestions &&
      h("datalist", { id: `${name}-list` }, ...suggestions.map((one) => h("option", { value: one }))),
    hint && h("small", { id: `${name}-hint` }, hint),
  );
}

/**
 * @param {Field} field
 * @param {string} value
 */
function control({ name, hint, example, kind, choices, suggestions }, value) {
  const common = { id: name, name, "aria-describedby": hint && `${name}-hint` };
  if (choices) {
    const options = Object.entries(choices).map(([one, text]) =>
      h("option", { value: one, selected: one === value }, text),
    );
    return h("select", common, ...options);
  }
  const typed = {
    ...common,
    placeholder: example,
    spellcheck: "false",
    autocapitalize: "none",
    autocomplete: "off",
  };
  if (kind === "lines") return h("textarea", { ...typed, rows: 3, required: name === "urls" }, value);
  return h("input", { ...typed, type: kind ?? "text", value, list: suggestions && `${name}-list` });
}

/**
 * An empty field is sent as null, which means its default.
 * @param {FormData} data
 */
function read(data) {
  const entries = Object.values(groups)
    .flat()
    .map(({ name, kind }) => {
      const text = `${data.get(name)}`.trim();
      if (text === "") return [name, null];
      if (kind === "lines")
        return [name, text.split(/\s*\n\s*/).map((line) => (name === "urls" ? withScheme(line) : line))];
      return [name, kind === "number" ? Number(text) : text];
    });
  return Object.fromEntries(entries);
}

/** @param {string} address */
function withScheme(address) {
  return /^[\w-]+(\.[\w-]+)+(:\d+)?(\/|$)/.test(address) ? `https://${address}` : address;
}
