// A live view's socket, which notices when it has stalled and knows what input may have been lost with it.

/** @import { Update } from "./livetypes.mjs" */

// The server speaks twice a second. It gives a stalled socket up after 8 s, so none of that one's input arrives later.
const [slowMilliseconds, stalledMilliseconds] = [3000, 9000];

export class Line {
  slow = false;

  #socket;
  #hear;
  #closed;
  /** @type {ReturnType<typeof setTimeout>[]} */
  #timers = [];
  #sent = 0;
  #lastMissable = 0;
  #taken = 0;

  /**
   * @param {WebSocket} socket
   * @param {(update: Update) => void} hear is given an empty update when the line turns slow
   * @param {(lostInput: boolean) => void} closed
   * @param {boolean} [queues] is for a handshake that waits for its session's turn, and would lose its place if it were given up
   */
  constructor(socket, hear, closed, queues) {
    this.#socket = socket;
    this.#hear = hear;
    this.#closed = closed;
    socket.onmessage = (event) => {
      /** @type {Update} */
      const update = JSON.parse(event.data);
      if (update.pages) this.#taken = update.pages.taken ?? this.#sent;
      this.#expectNews();
      hear(update);
    };
    socket.onclose = () => this.close();
    if (queues) socket.onopen = () => this.#expectNews();
    else this.#expectNews();
  }

  /**
   * @param {object} request
   * @param {boolean} [missable] is for input that a person would miss
   */
  send(request, missable) {
    if (this.#socket.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify({ ...request, number: ++this.#sent }));
    if (missable) this.#lastMissable = this.#sent;
    return true;
  }

  /** It doesn't wait for the socket, which may take minutes to close if it has stalled. */
  close() {
    this.#timers.forEach(clearTimeout);
    Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#closed(this.#lastMissable > this.#taken);
  }

  #expectNews() {
    this.slow = false;
    this.#timers.forEach(clearTimeout);
    const warn = () => {
      this.slow = true;
      this.#hear({});
    };
    this.#timers = [setTimeout(warn, slowMilliseconds), setTimeout(() => this.close(), stalledMilliseconds)];
  }
}
