// A session's pages as a small browser window. It needs only a socket (proxy/internal/liveview), and nothing of the
// dashboard round it.
import { h, patch } from "./dom.mjs";
import { plain, sentence } from "./format.mjs";
import { Line } from "./line.mjs";
import { dialogForm, pickerForm } from "./questions.mjs";
import { Screen } from "./screen.mjs";

/** @import { OpenPage, Update } from "./livetypes.mjs" */

const warnings = {
  slow: "The connection has stalled. What you type now may not arrive.",
  lost: "Some of what you typed or clicked may not have reached the page. Check it before you go on.",
  turned: "This is another page now, so your typing is not sent. Click in the page to go on.",
  elsewhere: "Another tab has a dialog open, which may hold this one up. Choose the marked tab to see it.",
};

/**
 * A guest has control for as long as the view lasts.
 * @typedef {object} Guest
 * @property {() => void} leave moves the keyboard's focus out of the page
 * @property {(reason: string) => void} closed is told why the socket closed, or "" if it was lost
 * @property {boolean} [watchesFirst] has control only from their first click, so until then the view follows the client
 * @property {() => boolean} [queues] reports whether the next socket may have to wait for the session's turn
 * @property {string | null} [page] is the one to begin with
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
  #warning = h("p.warning", { role: "alert" });
  #hint = h("p.hint");
  #screen = new Screen(
    (request, missable) => this.#give(request, missable),
    () => (this.#guest ? this.#guest.leave() : this.#setControl(false)),
  );

  #connect;
  #guest;
  #storageKey;
  /** @type {Line | undefined} */
  #line;
  /** @type {Update} the last of each kind */
  #known = {};
  /** It outlasts a lost connection. */
  #inControl = false;
  /** @type {string[]} the page to come back to on a new connection, and then its openers */
  #chosen;
  /** a page that has been asked for, and is not yet the current one */
  #awaited = "";
  /** the page that the person means to type in. Only they change it, so no popup or closing tab takes their keys. */
  #aim = "";
  /** what has become of their input, until their next click */
  #mishap = "";
  /** tells the dialog or picker that is shown from any other */
  #question = "";

  /**
   * @param {() => WebSocket} connect
   * @param {string} name tells this view from others in the same tab of the person's browser
   * @param {Guest} [guest]
   */
  constructor(connect, name, guest) {
    this.#connect = connect;
    this.#guest = guest;
    this.#storageKey = `browserpool.page.${name}`;
    this.#chosen = [...(stored()?.getItem(this.#storageKey)?.split(" ") ?? []), guest?.page ?? ""].filter(
      Boolean,
    );
    const stage = h("div.stage", {}, this.#screen.element, this.#notice, this.#warning);
    this.element.append(this.#tabs, this.#toolbar, stage, this.#hint);
    if (guest?.watchesFirst)
      stage.addEventListener("pointerdown", () => this.#inControl || this.#setControl(true), true);
    this.retry();
  }

  /** Connects, unless it is connected. */
  retry() {
    if (this.#line) return;
    this.#known = {};
    this.#line = new Line(
      this.#connect(),
      (update) => this.#hear(update),
      (lostInput) => this.#closed(lostInput),
      this.#guest?.queues?.(),
    );
    this.#draw();
  }

  /** Unlike a reload, it forgets the chosen page. */
  close() {
    stored()?.removeItem(this.#storageKey);
    this.#line?.close();
  }

  /** @param {boolean} lostInput */
  #closed(lostInput) {
    this.#line = undefined;
    this.#known.ended ??= { reason: "", detail: "" };
    if (lostInput) this.#mishap = warnings.lost;
    this.#screen.keyboard.startAfresh();
    if (this.#known.ended.reason && !this.#guest) this.#setControl(false);
    this.#draw();
    this.#guest?.closed(this.#known.ended.reason);
  }

  /** @param {string} page */
  #select(page) {
    this.#screen.keyboard.releaseKeys();
    if (!this.#line?.send({ select: page })) return;
    this.#awaited = page;
    this.#remember(page);
  }

  /** @param {string} page */
  #remember(page) {
    const open = this.#known.pages?.open ?? [];
    const chosen = [];
    for (
      let id = page;
      id && chosen.length <= open.length;
      id = open.find((one) => one.targetId === id)?.openerId ?? ""
    )
      chosen.push(id);
    if (`${chosen}` !== `${this.#chosen}`) stored()?.setItem(this.#storageKey, chosen.join(" "));
    this.#chosen = chosen;
  }

  /** The page that the person sees, if it is the one that the server would give input to. */
  get #shown() {
    const { pages, frame } = this.#known;
    const page = this.#screen.page;
    return !this.#awaited && pages?.current === page && frame?.page === page ? page : "";
  }

  /**
   * Sends input to the page that the person sees, or else says that it has gone nowhere.
   * @param {object} request
   * @param {boolean} missable
   */
  #give(request, missable) {
    const page = this.#shown;
    const before = this.#mishap;
    const points = "mouse" in request;
    if (points && missable && page) [this.#aim, this.#mishap] = [page, ""];
    const aimed = points || page === this.#aim;
    const free = page !== "" && !this.#question && !this.#known.pages?.trouble;
    const went = free && aimed && this.#line?.send({ ...request, page }, missable) === true;
    if (points && missable && this.#known.picker) this.#closePicker();
    else if (!went && missable) this.#mishap = page && !aimed ? warnings.turned : warnings.lost;
    if (this.#mishap !== before) this.#draw();
    return went;
  }

  /** @param {Update} update */
  async #hear(update) {
    const before = this.#known.pages;
    const shown = this.#shown;
    Object.assign(this.#known, update);
    if (update.pages) this.#hearOfPages(update.pages, before);
    if (update.frame) await this.#screen.show(update.frame);
    if (update.frame === undefined || this.#shown !== shown) this.#draw();
  }

  /**
   * @param {import("./livetypes.mjs").PageList} now
   * @param {import("./livetypes.mjs").PageList | undefined} before is undefined on a new connection
   */
  #hearOfPages(now, before) {
    /** @param {string} id */
    const isOpen = (id) => now.open?.some((page) => page.targetId === id);
    if (!before) {
      const page = this.#chosen.find(isOpen);
      this.#awaited = "";
      if (page) this.#select(page);
      // With none of its pages left, this may be another session of the same name.
      const takes = this.#guest
        ? this.#inControl || !this.#guest.watchesFirst
        : this.#inControl && Boolean(page);
      if (takes !== this.#inControl) this.#setControl(takes);
      else if (takes) this.#line?.send({ control: true });
    }
    if (this.#awaited === now.current || !isOpen(this.#awaited)) this.#awaited = "";
    if (!this.#awaited && now.current && (this.#inControl || this.#chosen.some(isOpen)))
      this.#remember(now.current);
    if (this.#inControl) this.#aim ||= this.#awaited || now.current;
    const refused = (now.refused ?? 0) > (before?.refused ?? 0);
    if (refused) this.#mishap = warnings.lost;
    if (refused || now.current !== before?.current) this.#screen.keyboard.startAfresh();
    if (this.#known.picker?.page !== now.current) this.#known.picker = undefined;
  }

  /** @param {boolean} on */
  #setControl(on) {
    const hadControl = this.#inControl;
    this.#inControl = on;
    if (on) this.#line?.send({ control: on });
    this.#screen.setControl(on); // which lets go of any keys, while it still may
    if (!on) this.#line?.send({ control: on });
    this.#aim = this.#awaited || (this.#known.pages?.current ?? "");
    this.#known.picker = undefined;
    this.#draw();
    if (hadControl && !on) [...this.#toolbar.querySelectorAll("button")].at(-1)?.focus();
  }

  #draw() {
    const { pages, ended } = this.#known;
    const open = pages?.open ?? [];
    const current = open.find((page) => page.targetId === (this.#awaited || pages?.current));
    const pictured = this.#shown !== "";
    this.element.classList.toggle("in-control", this.#inControl && !ended);
    this.element.classList.toggle("pictured", pictured);
    this.element.classList.toggle("ended", ended !== undefined);
    this.element.classList.toggle("stalled", Boolean(this.#line?.slow || pages?.trouble));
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
    if (!this.#drawQuestion()) patch(this.#notice, [this.#explanation(current, pictured)]);
    const elsewhere = !ended && open.some((page) => page.asks && page !== current) && warnings.elsewhere;
    patch(this.#warning, [(this.#line?.slow && pages ? warnings.slow : this.#mishap) || elsewhere]);
    const older = pages && (pages.olderHost || pages.taken === undefined);
    patch(this.#hint, [
      this.#advice(),
      older &&
        " This session's node runs an earlier release, so only a dialog that opens while you have control is shown.",
    ]);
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
  #tab({ targetId, title, url, asks }, selected) {
    const onclick = () => {
      this.#select(targetId);
      [this.#aim, this.#mishap] = [targetId, ""];
      this.#screen.focus();
      this.#draw();
    };
    const attributes = {
      type: "button",
      "data-key": targetId,
      "aria-pressed": `${selected}`,
      title: url,
      onclick,
    };
    return h(asks ? "button.asks" : "button", attributes, plain(title || url) || "New page");
  }

  /**
   * @param {OpenPage | undefined} current
   * @param {boolean} pictured
   */
  #explanation(current, pictured) {
    const { pages, ended } = this.#known;
    if (ended && (this.#guest || !ended.reason))
      return note("Connecting again…", "The connection to the server was lost.");
    if (ended?.reason === "not_found")
      return note("This session is not running", "It has ended, or is still in the queue.");
    if (ended) return note("The live view has ended", sentence(ended.detail));
    if (!pages) return note("Connecting…", "");
    if (!current) return note("No page is open", "The first one that the client opens appears here.");
    if (pages.trouble && !this.#awaited) return this.#troubleNote(pages.trouble, current.targetId);
    return (
      !pictured &&
      note("Waiting for a picture", "A page in the background may draw nothing until you take control.")
    );
  }

  /**
   * @param {"crashed" | "hung"} trouble
   * @param {string} page
   */
  #troubleNote(trouble, page) {
    const onclick = () => this.#line?.send({ reload: true, page });
    const reload =
      this.#inControl && h("div.buttons", {}, h("button", { type: "button", onclick }, "Reload the page"));
    return trouble === "crashed"
      ? note("The page has crashed", "It takes no input until it is reloaded.", reload)
      : note(
          "The page is not responding",
          "It is busy, or waits for a slow site. It takes no input meanwhile.",
          reload,
        );
  }

  /** Shows the current page's dialog or picker, and reports whether there is one. */
  #drawQuestion() {
    const { pages, dialog, picker, ended } = this.#known;
    const page = ended || this.#awaited || pages?.trouble ? "" : pages?.current;
    const asks = page && dialog?.type && (dialog.page ?? page) === page;
    const answers = this.#inControl || this.#guest !== undefined;
    const key = asks ? JSON.stringify([dialog, answers]) : page && picker ? `${picker.id}` : "";
    if (key === this.#question) return key !== "";
    const hadFocus = this.#notice.matches(":focus-within") || document.activeElement === document.body;
    this.#notice.replaceChildren();
    this.#question = key;
    /** @param {object} answer */
    const reply = (answer) => this.#line?.send({ answer, page });
    const element = asks
      ? dialogForm(dialog, answers ? reply : undefined)
      : key && picker && pickerForm(picker, (pick) => this.#closePicker(pick));
    if (!element) {
      if (hadFocus) this.#screen.focus();
      return false;
    }
    this.#notice.append(element);
    this.#screen.keyboard.startAfresh();
    const first = /** @type {HTMLElement} */ (element.querySelector("[autofocus]") ?? element);
    if (this.#inControl) first.focus();
    if (this.#inControl && first instanceof HTMLInputElement) first.select();
    return true;
  }

  /** @param {object} [pick] */
  #closePicker(pick) {
    if (pick && !this.#line?.send({ pick, page: this.#known.picker?.page }, true))
      this.#mishap = warnings.lost;
    this.#known.picker = undefined;
    this.#draw();
  }
}

/** A page in another site's frame may be refused storage. */
function stored() {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} title
 * @param {string} text
 * @param {import("./dom.mjs").Child} [more]
 */
function note(title, text, more) {
  return h("div", {}, h("strong", {}, title), h("p", {}, text), more);
}
