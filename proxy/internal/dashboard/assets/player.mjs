// Plays a record's videos, one at a time. Its callers speak of moments on the server's clock, in milliseconds.
import { reason } from "./api.mjs";
import { h, patch } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { button } from "./widgets.mjs";
import { download, getFile } from "./work.mjs";

/** @import { RecordFile } from "./types.mjs" */

/** @param {RecordFile} file */
const startOf = (file) => Date.parse(file.startedAt ?? "");

export class Player {
  #files;
  #addressOf;
  /** @type {Map<RecordFile, Promise<string>>} the blobs of those that have been shown */
  #sources = new Map();
  /** @type {RecordFile | undefined} */
  #file;
  /** @type {number | undefined} the second to go to, until the video has loaded */
  #pending;
  /** @type {number | undefined} the second at which a seek of ours left it */
  #sought;
  #video = /** @type {HTMLVideoElement} */ (h("video", { controls: true, playsinline: true }));
  #tabs = h("div.tabs");
  #notice = h("div.notice", { role: "status" });
  element = h(
    "section.card.player",
    { "aria-label": "Video", "data-key": "player" },
    this.#tabs,
    h("div.stage", {}, this.#video, this.#notice),
  );

  /**
   * @param {RecordFile[]} files at least one
   * @param {(name: string) => string} addressOf
   * @param {(at: number, page?: number) => void} moved is told where it is, except after `seek`
   */
  constructor(files, addressOf, moved) {
    this.#files = files;
    this.#addressOf = addressOf;
    const video = this.#video;
    video.onloadedmetadata = () => this.#settle();
    video.onerror = () => this.#cannotPlay();
    video.ontimeupdate = () => {
      if (!this.#file || this.#pending !== undefined || video.currentTime === this.#sought) return;
      this.#sought = undefined;
      moved(startOf(this.#file) + video.currentTime * 1000, this.#file.page);
    };
    this.#show(files[0], 0);
  }

  /**
   * Pauses at a moment of a page's video, or with no page at that of the one on show.
   * @param {number} at
   * @param {number} [page]
   */
  seek(at, page = this.#file?.page) {
    const own = this.#files.filter((file) => file.page === page);
    const file = own.findLast((one) => startOf(one) <= at) ?? own[0];
    this.#video.pause();
    if (file) {
      this.#show(file, Math.max(0, at - startOf(file)) / 1000);
      return;
    }
    this.#clear();
    this.#say(`Page ${page} has no video`);
  }

  close() {
    this.#clear();
    for (const source of this.#sources.values()) source.then(URL.revokeObjectURL, () => {});
  }

  /**
   * @param {RecordFile} file
   * @param {number} second
   */
  async #show(file, second) {
    this.#pending = second;
    if (file === this.#file) {
      this.#settle();
      return;
    }
    this.#clear(file);
    this.#say("Loading the video…");
    const source = this.#sources.get(file) ?? this.#load(file);
    this.#sources.set(file, source);
    try {
      const address = await source;
      if (file === this.#file) this.#video.src = address;
    } catch (error) {
      this.#sources.delete(file);
      if (file !== this.#file) return;
      this.#clear();
      this.#say(
        "The video did not load",
        sentence(reason(error)),
        button("Try again", () => this.#show(file, second)),
      );
    }
  }

  /** @param {RecordFile} file */
  async #load({ name, type }) {
    const content = await (await getFile(this.#addressOf(name))).blob();
    return URL.createObjectURL(new Blob([content], { type }));
  }

  #settle() {
    const video = this.#video;
    if (this.#pending === undefined || video.readyState < video.HAVE_METADATA || video.error) return;
    video.currentTime = this.#pending;
    this.#sought = video.currentTime;
    this.#pending = undefined;
    if (video.videoWidth > 0) this.#say();
    else this.#cannotPlay();
  }

  #cannotPlay() {
    const name = this.#file?.name;
    if (!name) return;
    this.#say(
      "This browser cannot play the video",
      "Download it for a player such as VLC, or open this page in Chrome.",
      button("Download the video", () => download(this.#addressOf(name), name)),
    );
  }

  /** @param {RecordFile} [next] the video that is about to be shown */
  #clear(next) {
    this.#file = next;
    this.#video.removeAttribute("src");
    this.#video.load();
    const tabs = this.#files.map((file) =>
      h(
        "button",
        { type: "button", "aria-pressed": `${file === next}`, onclick: () => this.#show(file, 0) },
        `Page ${file.page}`,
      ),
    );
    patch(this.#tabs, tabs);
  }

  /**
   * Puts words in the video's place, or with none puts the video back.
   * @param {string} [title]
   * @param {string} [detail]
   * @param {Element} [action]
   */
  #say(title, detail, action) {
    this.#video.hidden = title !== undefined;
    patch(this.#notice, [title && h("h2", {}, title), detail && h("p", {}, detail), action]);
  }
}
