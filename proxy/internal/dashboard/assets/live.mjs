// A session's pages as a small browser window. It needs only a socket (proxy/internal/liveview), and nothing of the
// dashboard round it.
import { h, patch } from "./dom.mjs";
import { plain, sentence } from "./format.mjs";
import { Screen } from "./screen.mjs";

/** @typedef {{targetId: string, title: string, url: string}} OpenPage */
/** @typedef {{type: string, message: string, defaultPrompt: string}} PageDialog */

/**
 * @typedef {object} Update
 * @property {{open: OpenPage[] | null, current: string}} [pages]
 * @property {import("./screen.mjs").Frame} [frame]
 * @property {PageDialog} [dialog]
 * @property {{reason: string, detail: string}} [ended]
 */

/**
 * A guest has control for as long as the view lasts.
 * @typedef {object} Guest
 * @property {() => void} leave moves the keyboard's focus out of the page
 * @property {(reason: string) => void} closed is told why the socket closed, or "" if it was lost
 * @property {boolean} [watchesFirst] has control only from their first click, so until then the view follows the client
 */

/**
 * Opens the socket of a view whose link has a secret.
 * @param {string} path
 * @param {string} secret
 */
export function openWithSecret(path, secret) {
  const address = new URL(path, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  return new WebSocket(address, [
    "browserpool.live",
    `browserpool.token.${btoa(secret).replaceAll("=", "")}`,
  ]);
}

export class LiveView {
  element = h("section.card.live", { "aria-label": "Live view", "data-key": "live" });
  /** @type {((page: string) => void) | undefined} opens DevTools, for a viewer who may */
  inspect;

  #tabs = h("div.tabs", { role: "group", "aria-label": "Pages" });
  #toolbar = h("div.toolbar");
  #notice = h("div.notice", { role: "status" });
  #hint = h("p.hint");
  #screen = new Screen(
    (request) => this.#send(request),
    () => (this.#guest ? this.#guest.leave() : this.#setControl(false)),
  );

  #connect;
  #guest;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Update} the last of each kind */
  #known = {};
  #inControl = false;

  /**
   * @param {() => WebSocket} connect
   * @param {Guest} [guest]
   */
  constructor(connect, guest) {
    this.#connect = connect;
    this.#guest = guest;
    const stage = h("div.stage", {}, this.#screen.element, this.#notice);
    this.element.append(this.#tabs, this.#toolbar, stage, this.#hint);
    if (guest?.watchesFirst)
      stage.addEventListener("pointerdown", () => this.#inControl || this.#setControl(true), true);
    this.retry();
  }

  /** Connects, unless it is connected. */
  retry() {
    if (this.#socket) return;
    this.#known = {};
    this.#socket = this.#connect();
    this.#socket.onopen = () => this.#guest && this.#setControl(!this.#guest.watchesFirst);
    this.#socket.onmessage = (event) => this.#hear(JSON.parse(event.data));
    this.#socket.onclose = () => {
      this.#socket = undefined;
      this.#known.ended ??= { reason: "", detail: "the connection to the server was lost" };
      this.#setControl(false);
      this.#guest?.closed(this.#known.ended.reason);
    };
    this.#draw();
  }

  close() {
    this.#socket?.close();
  }

  /** @param {string} page */
  select(page) {
    this.#send({ select: page });
  }

  /** @param {object} request */
  #send(request) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  /** @param {Update} update */
  #hear(update) {
    const pictured = this.#known.frame?.page;
    Object.assign(this.#known, update);
    if (update.frame) this.#screen.show(update.frame);
    if (update.frame === undefined || update.frame.page !== pictured) this.#draw();
  }

  /** @param {boolean} on */
  #setControl(on) {
    const hadControl = this.#inControl;
    this.#inControl = on;
    if (on) this.#send({ control: on });
    this.#screen.setControl(on); // which lets go of any keys, while it still may
    if (!on) this.#send({ control: on });
    this.#draw();
    if (hadControl && !on) [...this.#toolbar.querySelectorAll("button")].at(-1)?.focus();
  }

  #draw() {
    const { pages, frame, ended } = this.#known;
    const open = pages?.open ?? [];
    const current = open.find((page) => page.targetId === pages?.current);
    const pictured = current !== undefined && frame?.page === current.targetId;
    this.element.classList.toggle("in-control", this.#inControl);
    this.element.classList.toggle("pictured", pictured);
    this.element.classList.toggle("ended", ended !== undefined);
    patch(
      this.#tabs,
      open.map((page) => this.#tab(page, page === current)),
    );
    patch(this.#toolbar, [
      h("span.address", { title: current?.url }, current?.url),
      this.inspect &&
        h(
          "button",
          {
            type: "button",
            "data-key": "inspect",
            disabled: Boolean(ended) || !current,
            onclick: () => this.inspect?.(this.#known.pages?.current ?? ""),
          },
          "Inspect",
        ),
      !this.#guest &&
        h(
          "button.primary",
          {
            type: "button",
            disabled: Boolean(ended) || (!current && !this.#inControl),
            onclick: () => this.#setControl(!this.#inControl),
          },
          this.#inControl ? "Give back control" : "Take control",
        ),
    ]);
    patch(this.#notice, [this.#explanation(current, pictured)]);
    patch(this.#hint, [this.#advice()]);
  }

  #advice() {
    if (this.#guest?.watchesFirst && !this.#inControl) return "Click the page to use it.";
    if (this.#guest)
      return matchMedia("(pointer: coarse)").matches
        ? "Tap to click and type, drag to scroll, and pinch to zoom."
        : "Your mouse and keyboard go to the page. Shift+Esc leaves it.";
    return this.#inControl
      ? "Your mouse and keyboard go to the page, and its client keeps running. Shift+Esc gives control back."
      : "You are only watching. Take control to click and type in the page.";
  }

  /**
   * @param {OpenPage} page
   * @param {boolean} selected
   */
  #tab({ targetId, title, url }, selected) {
    const onclick = () => this.#send({ select: targetId });
    const attributes = {
      type: "button",
      "data-key": targetId,
      "aria-pressed": `${selected}`,
      title: url,
      onclick,
    };
    return h("button", attributes, plain(title || url) || "New page");
  }

  /**
   * @param {OpenPage | undefined} current
   * @param {boolean} pictured
   */
  #explanation(current, pictured) {
    const { pages, dialog, ended } = this.#known;
    if (ended && this.#guest) return note("Connecting again…", "");
    if (ended?.reason === "not_found")
      return note("This session is not running", "It has ended, or is still in the queue.");
    if (ended) return note("The live view has ended", sentence(ended.detail));
    if (dialog?.type) return this.#dialog(dialog);
    if (!pages) return note("Connecting…", "");
    if (!current) return note("No page is open", "The first one that the client opens appears here.");
    return (
      !pictured &&
      note("Waiting for a picture", "A page in the background may draw nothing until you take control.")
    );
  }

  /** @param {PageDialog} dialog */
  #dialog({ type, message, defaultPrompt }) {
    /** @param {boolean} accept */
    const answer = (accept) => () => {
      this.#send({ answer: { accept, promptText: this.#notice.querySelector("input")?.value ?? "" } });
      this.#screen.setControl(true);
    };
    return h(
      "div",
      { "data-key": "dialog" },
      h("strong", {}, type === "beforeunload" ? "Leave this page?" : "The page says"),
      h("p", {}, message),
      type === "prompt" && h("input", { value: defaultPrompt, "aria-label": "Answer" }),
      h(
        "div.buttons",
        {},
        type !== "alert" && h("button", { type: "button", onclick: answer(false) }, "Cancel"),
        h("button.primary", { type: "button", onclick: answer(true) }, "OK"),
      ),
    );
  }
}

/**
 * @param {string} title
 * @param {string} text
 */
function note(title, text) {
  return h("div", {}, h("strong", {}, title), h("p", {}, text));
}
