/**
 * Returns the lines that a form's field shows, or null for any other element. A password shows none.
 * @param {Element} element
 * @param {boolean} typed whether what can be typed over counts
 * @returns {string[] | null}
 */
export default function (element, typed) {
  if (element instanceof HTMLSelectElement) {
    const options = [...element.options].filter((option) => option.selected || !option.hidden);
    if (!element.multiple && element.size <= 1) return options.filter((o) => o.selected).map((o) => o.label);
    return options.map((option) => `${option.selected ? "[x]" : "[ ]"} ${option.label}`);
  }
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) {
    return element.hasAttribute("value") ? [`${element.value}/${element.max}`] : [];
  }
  if (!(element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)) return null;
  const style = getComputedStyle(element);
  if (style.getPropertyValue("-webkit-text-security") !== "none") return [];
  const input = /** @type {HTMLInputElement} */ (element);
  switch (input.type) {
    case "password":
    case "image":
      return [];
    case "checkbox":
    case "radio":
      // Pages hide these to work menus and tabs by.
      if (style.opacity === "0" || input.offsetWidth <= 1) return [];
      return [input.checked ? "[x]" : "[ ]"];
    case "file":
      return [[...(input.files ?? [])].map((file) => file.name).join(", ")];
    case "submit":
    case "reset":
      return [input.getAttribute("value") ?? (input.type === "submit" ? "Submit" : "Reset")];
    default:
      return typed || !element.matches(":read-write") ? element.value.split("\n") : [];
  }
}
