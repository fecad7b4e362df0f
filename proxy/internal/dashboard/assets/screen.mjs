// Draws a remote page, and turns the viewer's mouse, touch and keyboard into input for it.
import { h } from "./dom.mjs";

/** @typedef {{page: string, jpeg: string, width: number, height: number}} Frame */

const buttonNames = ["left", "middle", "right", "back", "forward"];
const [alt, control, shift] = [1, 2, 8];

export class Screen {
  #canvas = document.createElement("canvas");
  // Keys go to a hidden field: only there does a browser paste, compose accents and show a phone's keyboard.
  #keys = document.createElement("textarea");
  element = h("div.screen", {}, this.#canvas, this.#keys);

  #send;
  #inControl = false;
  #viewport = { width: 0, height: 0 };
  #received = 0;
  #drawn = 0;
  /** @type {Map<string, object>} the keys that are down, by code */
  #held = new Map();

  /**
   * @param {(request: object) => void} send
   * @param {() => void} leave is called when the viewer presses Shift+Esc
   */
  constructor(send, leave) {
    this.#send = (/** @type {object} */ request) => this.#inControl && send(request);
    Object.assign(this.#canvas, { role: "img", ariaLabel: "The page" });
    Object.assign(this.#keys, {
      ariaLabel: "Keyboard for the page",
      autocapitalize: "off",
      spellcheck: false,
      disabled: true,
    });
    this.#listenToPointer();
    this.#listenToKeyboard(leave);
  }

  /** @param {Frame} frame */
  async show({ jpeg, width, height }) {
    const turn = ++this.#received;
    const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (c) => c.charCodeAt(0))]));
    if (turn > this.#drawn) {
      this.#drawn = turn;
      this.#viewport = { width, height };
      Object.assign(this.#canvas, { width: picture.width, height: picture.height });
      this.#canvas.getContext("2d")?.drawImage(picture, 0, 0);
    }
    picture.close();
  }

  /** @param {boolean} on */
  setControl(on) {
    this.#releaseKeys();
    this.#inControl = on;
    this.#keys.disabled = !on;
    if (on) this.#keys.focus({ preventScroll: true });
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    // A tap arrives as mouse events too, and only those count clicks.
    canvas.onmousedown = (event) => {
      if (!this.#inControl) return;
      event.preventDefault();
      // A phone scrolls to the field that has its keyboard, and an input method opens beside it.
      Object.assign(this.#keys.style, { left: `${event.offsetX}px`, top: `${event.offsetY}px` });
      this.#keys.focus({ preventScroll: true });
      this.#mouse("mousePressed", event, { button: buttonNames[event.button], clickCount: event.detail });
    };
    canvas.onmouseup = (event) => {
      this.#mouse("mouseReleased", event, { button: buttonNames[event.button], clickCount: event.detail });
    };
    let last = { x: 0, y: 0 };
    canvas.onpointerdown = (event) => {
      if (event.isPrimary) last = { x: event.x, y: event.y };
      if (this.#inControl) canvas.setPointerCapture(event.pointerId); // a drag may end outside the picture
    };
    canvas.onpointermove = (event) => {
      if (event.pointerType !== "touch") {
        this.#mouse("mouseMoved", event, { button: event.buttons & 1 ? "left" : "none" });
        return;
      }
      if (!event.isPrimary) return; // a second finger pinches
      const scale = this.#viewport.width / canvas.clientWidth;
      this.#mouse("mouseWheel", event, {
        buttons: 0,
        deltaX: (last.x - event.x) * scale,
        deltaY: (last.y - event.y) * scale,
      });
      last = { x: event.x, y: event.y };
    };
    canvas.onwheel = (event) => {
      if (this.#inControl) event.preventDefault();
      this.#mouse("mouseWheel", event, { deltaX: event.deltaX, deltaY: event.deltaY });
    };
    canvas.oncontextmenu = () => !this.#inControl;
  }

  /**
   * @param {string} type
   * @param {MouseEvent} event
   * @param {object} details
   */
  #mouse(type, event, details) {
    const box = this.#canvas.getBoundingClientRect();
    const x = ((event.x - box.left) / box.width) * this.#viewport.width;
    const y = ((event.y - box.top) / box.height) * this.#viewport.height;
    this.#send({ mouse: { type, x, y, buttons: event.buttons, modifiers: modifiersOf(event), ...details } });
  }

  /** @param {() => void} leave */
  #listenToKeyboard(leave) {
    const keys = this.#keys;
    keys.onkeydown = (event) => {
      const pastes = modifiersOf(event) & control && event.key.toLowerCase() === "v";
      if (pastes || event.isComposing || ["Dead", "Process", "Unidentified"].includes(event.key)) return; // it comes as input
      event.preventDefault();
      if (event.key === "Escape" && event.shiftKey) {
        leave();
        return;
      }
      const { key, code, location, keyCode: windowsVirtualKeyCode, repeat: autoRepeat } = event;
      const pressed = { key, code, location, windowsVirtualKeyCode };
      this.#held.set(code, pressed);
      const text = textOf(event);
      const modifiers = text ? modifiersOf(event) & shift : modifiersOf(event);
      this.#send({ key: { ...pressed, type: text ? "keyDown" : "rawKeyDown", text, autoRepeat, modifiers } });
    };
    keys.onkeyup = (event) => {
      const pressed = this.#held.get(event.code);
      this.#held.delete(event.code);
      if (pressed) this.#send({ key: { ...pressed, type: "keyUp", modifiers: modifiersOf(event) } });
    };
    keys.onblur = () => this.#releaseKeys();
    const insert = () => {
      if (keys.value) this.#send({ insert: { text: keys.value } });
      keys.value = "";
    };
    keys.addEventListener("compositionend", insert);
    keys.oninput = (event) => event.isComposing || insert();
  }

  #releaseKeys() {
    for (const pressed of this.#held.values()) this.#send({ key: { ...pressed, type: "keyUp" } });
    this.#held.clear();
  }
}

/**
 * Command counts as Control, so that a Mac's shortcuts work in a Chrome on Linux.
 * @param {MouseEvent | KeyboardEvent} event
 */
function modifiersOf({ altKey, ctrlKey, metaKey, shiftKey }) {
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
