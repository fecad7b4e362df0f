/**
 * Removes the window's listeners for an event.
 * @param {Record<string, {listener: EventListener, useCapture: boolean}[]>} listeners by event, as the console lists them
 * @param {"beforeprint" | "afterprint"} event
 */
export default function (listeners, event) {
  for (const { listener, useCapture } of listeners[event] ?? [])
    removeEventListener(event, listener, useCapture);
  window[`on${event}`] = null;
}
