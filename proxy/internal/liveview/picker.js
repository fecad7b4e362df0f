// Chrome draws the list of a <select>, and the pickers of dates and colours, in windows that no picture shows.
// This is called on a focused element. If the person has asked for such a window, it returns a stand-in for it.

/**
 * @this {Element}
 * @param {boolean} tapped the element may have been touched with a finger
 * @param {boolean} clicked or clicked with no key held
 */
// biome-ignore lint/correctness/noUnusedVariables: the file is one function's declaration
function picker(tapped, clicked) {
  const [maxOptions, maxLabel] = [10_000, 200];
  const open = CSS.supports("selector(:open)") ? this.matches(":open") : clicked && this.matches(":hover");
  if (this.matches(":disabled")) return null;
  const announce = () => {
    this.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    this.dispatchEvent(new Event("change", { bubbles: true }));
  };
  /** @param {HTMLSelectElement | HTMLInputElement} field */
  const describe = (field) => ({
    open: CSS.supports("selector(:open)") && open,
    label: (field.ariaLabel || field.labels?.[0]?.firstChild?.textContent || "").trim().slice(0, maxLabel),
    type: field.type,
  });

  if (this.localName === "select") {
    const select = /** @type {HTMLSelectElement} */ (this);
    const wanted = open || (select.multiple && clicked && select.matches(":hover"));
    if (!wanted || getComputedStyle(select).appearance === "base-select") return null;
    const all = [...select.options].filter((one) => !one.hidden && getComputedStyle(one).display !== "none");
    const shown = all.slice(0, maxOptions);
    const options = shown.map((option) => ({
      label: option.label.slice(0, maxLabel),
      group: option.closest("optgroup")?.label.slice(0, maxLabel),
      disabled: option.matches(":disabled"),
      selected: option.selected,
    }));
    return {
      shown: { ...describe(select), options, leftOut: all.length - shown.length },
      /** @param {{options: number[] | null}} pick */
      take(pick) {
        const picked = new Set((pick.options ?? []).map((index) => shown[index]));
        const gone = [...picked].some(
          (one) => !select.contains(one) || (one.matches(":disabled") && !one.selected),
        );
        if (gone || !select.isConnected) return false;
        const changed = shown.filter((option) => option.selected !== picked.has(option));
        for (const option of changed) {
          if (select.multiple || picked.has(option)) option.selected = picked.has(option);
        }
        if (changed.length > 0) announce();
        return true;
      },
    };
  }

  const input = /** @type {HTMLInputElement} */ (this);
  const types = ["date", "time", "datetime-local", "month", "week", "color"];
  if (!types.includes(input.type) || input.readOnly || !(open || (tapped && input.matches(":hover"))))
    return null;
  return {
    shown: { ...describe(input), value: input.value, min: input.min, max: input.max, step: input.step },
    /** @param {{value: string}} pick */
    take({ value }) {
      if (!input.isConnected) return false;
      if (value === input.value) return true;
      input.value = value;
      announce();
      return true;
    },
  };
}
