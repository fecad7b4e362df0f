// What Chrome would ask in a window of its own, which no picture shows: a page's dialogs, and its fields' pickers.
// Each is built once, so that what the person has typed or ticked stays. Its `autofocus` element should get the keyboard.
import { h } from "./dom.mjs";

/** @import { PageDialog, Picker } from "./livetypes.mjs" */

const longList = 12;

/**
 * @param {PageDialog} dialog
 * @param {((answer: object) => void) | undefined} answer is left out for a viewer who only watches
 */
export function dialogForm({ id, type, message, defaultPrompt }, answer) {
  const title = type === "beforeunload" ? "Leave this page?" : "The page says";
  const text = h("p", {}, type === "beforeunload" ? "What you have entered may not be saved." : message);
  if (!answer) return h("div", {}, h("strong", {}, title), text, h("p", {}, "Take control to answer."));
  const field = input({
    value: defaultPrompt,
    "aria-label": "Answer",
    autocapitalize: "off",
    autofocus: true,
  });
  /** @param {boolean} accept */
  const reply = (accept) => () => answer({ id, accept, promptText: field.value });
  // The form has the focus rather than OK, or a space that was meant for the page would press that.
  return form(title, reply(false), reply(true), type !== "alert", text, type === "prompt" && field);
}

/**
 * @param {Picker} picker
 * @param {(pick?: object) => void} close
 */
export function pickerForm(picker, close) {
  const { id, type, label, value, min, max, step } = picker;
  if (type.startsWith("select")) return optionsForm(picker, close);
  const field = input({ type, value, min, max, step, "aria-label": label || "Value", autofocus: true });
  const accept = () => field.reportValidity() && close({ id, value: field.value });
  return form(label || "Choose", () => close(), accept, true, field);
}

/**
 * @param {Picker} picker
 * @param {(pick?: object) => void} close
 */
function optionsForm({ id, type, label, options = [], leftOut }, close) {
  const multiple = type === "select-multiple";
  const ticked = new Set(options.flatMap((option, index) => (option.selected ? [index] : [])));
  const list = h("div.options", {
    role: "listbox",
    "aria-label": label || "Choices",
    "aria-multiselectable": `${multiple}`,
  });
  const rows = options.map(({ label: text, group, disabled, selected }, index) => {
    const onclick = () => {
      if (!multiple) return close({ id, options: [index] });
      if (!ticked.delete(index)) ticked.add(index);
      row.ariaSelected = `${ticked.has(index)}`;
    };
    const attributes = {
      type: "button",
      role: "option",
      "aria-selected": `${Boolean(selected)}`,
      disabled,
      onclick,
    };
    const row = h("button", { ...attributes, autofocus: selected && !disabled }, text);
    return { row, group, text: `${group ?? ""} ${text}`.toLowerCase() };
  });
  /** @param {string} sought */
  const fill = (sought) => {
    const found = rows.filter(({ text }) => text.includes(sought.toLowerCase()));
    list.replaceChildren(
      ...found.flatMap(({ row, group }, i) =>
        group && group !== found[i - 1]?.group ? [h("p", {}, group), row] : [row],
      ),
    );
    if (found.length === 0) list.append(h("p", {}, "Nothing to choose"));
  };
  fill("");
  const filter = input({
    type: "search",
    "aria-label": "Find a choice",
    placeholder: "Find",
    oninput: () => fill(filter.value),
  });
  const element = form(
    label || "Choose",
    () => close(),
    multiple && (() => close({ id, options: [...ticked] })),
    true,
    options.length > longList && filter,
    list,
    leftOut !== undefined && h("p", {}, `${leftOut} more are not shown.`),
  );
  element.addEventListener("keydown", (event) => {
    if (event instanceof KeyboardEvent)
      moveAmong([...list.querySelectorAll("button:enabled")], filter, event);
  });
  return element;
}

/**
 * Gives a list the keys of a select's: arrows move, and letters find.
 * @param {Element[]} rows
 * @param {HTMLInputElement} filter
 * @param {KeyboardEvent} event
 */
function moveAmong(rows, filter, event) {
  const at = rows.findIndex((row) => row.matches(":focus"));
  /** @type {Element | undefined} */
  let next;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    next = rows[at + (event.key === "ArrowDown" ? 1 : -1)];
  } else if (/^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    const begins = (/** @type {Element} */ row) =>
      row.textContent.toLowerCase().startsWith(event.key.toLowerCase());
    next = filter.isConnected ? filter : (rows.slice(at + 1).find(begins) ?? rows.find(begins));
  }
  if (next instanceof HTMLElement) next.focus();
}

/** @param {import("./dom.mjs").Attributes} attributes */
function input(attributes) {
  return /** @type {HTMLInputElement} */ (h("input", attributes));
}

/**
 * @param {string} title
 * @param {() => void} cancel
 * @param {(() => unknown) | false} accept
 * @param {boolean} offersCancel
 * @param {...import("./dom.mjs").Child} content
 */
function form(title, cancel, accept, offersCancel, ...content) {
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.isComposing || event.repeat) return;
    if (event.key === "Escape") cancel();
    if (event.key === "Enter" && accept && !(event.target instanceof HTMLButtonElement)) accept();
  };
  return h(
    "div",
    { role: "dialog", "aria-label": title, tabindex: -1, onkeydown },
    h("strong", {}, title),
    ...content,
    h(
      "div.buttons",
      {},
      offersCancel && h("button", { type: "button", onclick: cancel }, "Cancel"),
      accept && h("button.primary", { type: "button", onclick: accept }, "OK"),
    ),
  );
}
