// Draws a remote page, and turns the viewer's mouse, touch and keyboard into input for it.
import { h } from "./dom.mjs";
import { Keyboard, modifiersOf } from "./keyboard.mjs";

const buttonNames = ["left", "middle", "right", "back", "forward"];

export class Screen {
  element;
  keyboard;
  /** the page whose picture is on the canvas */
  page = "";

  #canvas = document.createElement("canvas");
  #send;
  #inControl = false;
  #viewport = { width: 0, height: 0 };
  #received = 0;
  #drawn = 0;

  /**
   * @param {import("./keyboard.mjs").Send} send
   * @param {() => void} leave is called when the viewer presses Shift+Esc
   */
  constructor(send, leave) {
    /** @type {typeof send} */
    this.#send = (request, missable) => this.#inControl && send(request, missable);
    this.keyboard = new Keyboard(this.#send, leave);
    this.element = h("div.screen", {}, this.#canvas, this.keyboard.element);
    Object.assign(this.#canvas, { role: "img", ariaLabel: "The page" });
    this.#listenToPointer();
  }

  /** @param {import("./livetypes.mjs").Frame} frame */
  async show({ page, jpeg, width, height }) {
    const turn = ++this.#received;
    const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (c) => c.charCodeAt(0))]));
    if (turn > this.#drawn) {
      this.#drawn = turn;
      this.page = page;
      this.#viewport = { width, height };
      Object.assign(this.#canvas, { width: picture.width, height: picture.height });
      this.#canvas.getContext("2d")?.drawImage(picture, 0, 0);
    }
    picture.close();
  }

  /** @param {boolean} on */
  setControl(on) {
    this.keyboard.releaseKeys();
    this.keyboard.startAfresh();
    this.#inControl = on;
    this.keyboard.element.disabled = !on;
    this.focus();
  }

  focus() {
    this.keyboard.element.focus({ preventScroll: true });
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    let touch = false;
    // A tap arrives as mouse events too, and only those count clicks.
    canvas.onmousedown = (event) => {
      if (!this.#inControl) return;
      event.preventDefault();
      // A phone scrolls to the field that has its keyboard, and an input method opens beside it.
      Object.assign(this.keyboard.element.style, { left: `${event.offsetX}px`, top: `${event.offsetY}px` });
      this.keyboard.startAfresh();
      this.focus();
      this.#mouse("mousePressed", event, { button: buttonNames[event.button], clickCount: event.detail });
    };
    canvas.onmouseup = (event) => {
      this.#mouse(
        "mouseReleased",
        event,
        { button: buttonNames[event.button], clickCount: event.detail },
        touch,
      );
    };
    let last = { x: 0, y: 0 };
    canvas.onpointerdown = (event) => {
      touch = event.pointerType === "touch";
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
   * @param {boolean} [touch]
   */
  #mouse(type, event, details, touch) {
    const box = this.#canvas.getBoundingClientRect();
    const x = ((event.x - box.left) / box.width) * this.#viewport.width;
    const y = ((event.y - box.top) / box.height) * this.#viewport.height;
    const mouse = { type, x, y, buttons: event.buttons, modifiers: modifiersOf(event), ...details };
    this.#send({ mouse, touch }, type === "mousePressed");
  }
}
