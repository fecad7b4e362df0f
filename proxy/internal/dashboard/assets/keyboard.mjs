// Turns what a person types into keys and text for a remote page.
//
// A phone's keyboard, or any input method, sends few keys: it edits a field. So it gets a hidden one, and each edit is
// repeated in the page at once, as backspaces and text. Nothing is ever left to arrive after the focus has moved.

/** @typedef {(request: object, missable: boolean) => boolean} Send reports whether the input went */

const [alt, control, shift] = [1, 2, 8];
const composingKey = 229;
const backspace = { key: "Backspace", code: "Backspace", windowsVirtualKeyCode: 8 };
const enter = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13 };
// A phone's Backspace does nothing in an empty field.
const padding = " ";
// A character may take six bytes in a request, which may have a mebibyte.
const maxInserted = 100_000;

export class Keyboard {
  element = document.createElement("textarea");

  #send;
  /** what the field held when the page was last told */
  #told = padding;
  #composing = false;
  /** @type {Map<string, object>} the keys that are down, by code */
  #held = new Map();

  /**
   * @param {Send} send
   * @param {() => void} leave is called when the viewer presses Shift+Esc
   */
  constructor(send, leave) {
    this.#send = send;
    const field = Object.assign(this.element, {
      ariaLabel: "Keyboard for the page",
      autocapitalize: "off",
      autocomplete: "off",
      spellcheck: false,
      disabled: true,
      value: padding,
    });
    field.onkeydown = (event) => this.#keyDown(event, leave);
    field.onkeyup = (event) => {
      const pressed = this.#held.get(event.code);
      this.#held.delete(event.code);
      if (pressed) send({ key: { ...pressed, type: "keyUp", modifiers: modifiersOf(event) } }, false);
    };
    field.onblur = () => this.releaseKeys();
    field.onbeforeinput = (event) => this.#beforeInput(event);
    field.oninput = (event) => this.#repeatEdit(event.inputType);
    field.addEventListener("compositionstart", () => {
      this.#composing = true;
    });
    field.addEventListener("compositionend", () => {
      this.#composing = false;
      this.#repeatEdit("");
    });
  }

  /** Ends any composition, and forgets what was typed. Call it when the page's caret may have moved. */
  startAfresh() {
    const field = this.element;
    const interrupts = this.#composing && document.activeElement === field;
    this.#composing = false;
    this.#told = field.value;
    if (interrupts) field.blur(); // or the input method would offer its word again
    this.#told = field.value = padding;
    field.setSelectionRange(padding.length, padding.length);
    if (interrupts) field.focus({ preventScroll: true });
  }

  releaseKeys() {
    for (const pressed of this.#held.values()) this.#send({ key: { ...pressed, type: "keyUp" } }, false);
    this.#held.clear();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {() => void} leave
   */
  #keyDown(event, leave) {
    const { key, code, location, keyCode, repeat: autoRepeat } = event;
    const pastes = modifiersOf(event) & control && key.toLowerCase() === "v";
    const composes = event.isComposing
      ? keyCode === composingKey || !["Enter", "Tab"].includes(key)
      : keyCode === composingKey && key !== backspace.key;
    if (pastes || composes || ["Dead", "Process", "Unidentified"].includes(key)) return; // it comes as an edit
    event.preventDefault();
    if (key === "Escape" && event.shiftKey) {
      leave();
      return;
    }
    if (!["Shift", "Control", "Alt", "Meta", "CapsLock"].includes(key)) this.startAfresh();
    const pressed =
      keyCode === composingKey ? backspace : { key, code, location, windowsVirtualKeyCode: keyCode };
    this.#held.set(code, pressed);
    const text = textOf(event);
    const modifiers = text ? modifiersOf(event) & shift : modifiersOf(event);
    const type = text ? "keyDown" : "rawKeyDown";
    this.#send(
      { key: { ...pressed, type, text, autoRepeat, modifiers } },
      text !== "" || key === backspace.key,
    );
  }

  /**
   * Takes the deletions that are of text which only the page has.
   * @param {InputEvent} event
   */
  #beforeInput(event) {
    const [, unit, way] = /^delete(Content|Word)(Backward|Forward)$/.exec(event.inputType) ?? [];
    if (!unit || !event.cancelable || this.#composing) return;
    if (unit === "Content" && way === "Backward" && this.#told !== padding) return;
    event.preventDefault();
    const key = way === "Backward" ? backspace : { key: "Delete", code: "Delete", windowsVirtualKeyCode: 46 };
    this.#press({ ...key, modifiers: unit === "Word" ? control : 0 });
    this.startAfresh();
  }

  /** @param {string} kind */
  #repeatEdit(kind) {
    const now = this.element.value;
    if (now === this.#told) return;
    const padded = now.startsWith(padding);
    const before = unitsOf(this.#told.slice(padding.length));
    const after = unitsOf(padded ? now.slice(padding.length) : now);
    let same = 0;
    while (same < before.length && before[same] === after[same]) same++;
    const text = after.slice(same).join("");
    const deleted = before.length - same + (now === "" ? 1 : 0);
    const submits = text.endsWith("\n") && !kind.startsWith("insertFrom");
    this.#told = padded ? now : padding + now;
    let went = true;
    for (let i = 0; i < deleted; i++) went &&= this.#press(backspace);
    const characters = [...(submits ? text.slice(0, -1) : text)];
    for (let i = 0; i < characters.length; i += maxInserted)
      went &&= this.#send({ insert: { text: characters.slice(i, i + maxInserted).join("") } }, true);
    if (submits) went &&= this.#press({ ...enter, type: "keyDown", text: "\r" });
    if (!went || submits || !padded || kind.startsWith("insertFrom")) this.startAfresh();
  }

  /** @param {object} key */
  #press(key) {
    return (
      this.#send({ key: { type: "rawKeyDown", ...key } }, true) &&
      this.#send({ key: { ...key, type: "keyUp", text: "" } }, false)
    );
  }
}

const graphemes = new Intl.Segmenter();

/**
 * Splits text into what one Backspace deletes in Chrome: a whole emoji, but each accent by itself.
 * @param {string} text
 */
function unitsOf(text) {
  return [...graphemes.segment(text)].flatMap(({ segment }) =>
    /\p{Extended_Pictographic}|\p{Regional_Indicator}|\p{Variation_Selector}/u.test(segment)
      ? [segment]
      : [...segment],
  );
}

/**
 * Command counts as Control, so that a Mac's shortcuts work in a Chrome on Linux.
 * @param {MouseEvent | KeyboardEvent} event
 */
export function modifiersOf({ altKey, ctrlKey, metaKey, shiftKey }) {
  return (altKey ? alt : 0) | (ctrlKey || metaKey ? control : 0) | (shiftKey ? shift : 0);
}

/**
 * What a key types, if anything. Windows reports AltGr as Control with Alt.
 * @param {KeyboardEvent} event
 */
function textOf(event) {
  if (modifiersOf(event) & control && !event.getModifierState("AltGraph")) return "";
  if (event.key === "Enter") return "\r";
  return [...event.key].length === 1 ? event.key : "";
}
