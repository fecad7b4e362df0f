/**
 * Puts a breakpoint on each way to start work that ends later and shows neither as a request nor as a timer. The
 * functions stay as they are, and the page never pauses: Chrome reports that it has compiled the condition.
 * @param {((target: unknown, condition?: string) => void)[]} tools the console's debug and undebug, unless the page has its own
 * @param {string} tripped the condition of those breakpoints
 * @param {string} laid that of one which is hit at the end, to show that they work
 * @returns {string[]} the names by which a script gets at those functions
 */
export default function ([debug, undebug], tripped, laid) {
  if (![debug, undebug].every((tool) => Function.prototype.toString.call(tool).includes("[native code]")))
    return [];
  const members = {
    "": `AudioContext OfflineAudioContext AudioDecoder AudioEncoder VideoDecoder VideoEncoder ImageDecoder createImageBitmap
      Animation FontFace Blob File FileReader BroadcastChannel SharedWorker RTCPeerConnection ReportingObserver PaymentRequest
      Audio MediaSource MediaRecorder indexedDB caches cookieStore sharedStorage webkitRequestFileSystem speechSynthesis
      getScreenDetails queryLocalFonts`,
    AbortSignal: "timeout",
    Atomics: "waitAsync",
    Document: "parseHTMLUnsafe",
    Notification: "requestPermission",
    PublicKeyCredential:
      "getClientCapabilities isConditionalMediationAvailable isUserVerifyingPlatformAuthenticatorAvailable",
    WebAssembly: "compile compileStreaming instantiate instantiateStreaming",
    "Blob.prototype": "arrayBuffer bytes stream text",
    "Crypto.prototype": "subtle",
    "Document.prototype":
      "browsingTopics hasStorageAccess requestStorageAccess startViewTransition write writeln",
    "Element.prototype": "animate attachShadow scroll scrollBy scrollIntoView scrollTo setHTMLUnsafe",
    "History.prototype": "back forward go",
    "HTMLCanvasElement.prototype": "toBlob",
    "HTMLImageElement.prototype": "decode",
    "HTMLMediaElement.prototype": "play",
    "Navigation.prototype": "back forward traverseTo",
    "Navigator.prototype": `clipboard credentials geolocation getBattery gpu keyboard locks mediaCapabilities mediaDevices
      permissions requestMediaKeySystemAccess serviceWorker storage storageBuckets wakeLock webkitTemporaryStorage
      bluetooth getInstalledRelatedApps hid requestMIDIAccess serial usb webkitPersistentStorage xr`,
    "NavigatorUAData.prototype": "getHighEntropyValues",
    "OffscreenCanvas.prototype": "convertToBlob",
    "PerformanceObserver.prototype": "observe",
    "Response.prototype": "blob formData",
    "Scheduler.prototype": "postTask",
  };
  /** @type {(owner: unknown, name: string) => unknown} */
  const member = (owner, name) => {
    const found = Object.getOwnPropertyDescriptor(owner ?? {}, name);
    return found?.get ?? found?.value;
  };
  const all = Object.entries(members).flatMap(([path, names]) => {
    const owner = path.split(".").filter(Boolean).reduce(member, window);
    return names.split(/\s+/).map((name) => ({ name, target: member(owner, name) }));
  });
  for (const { target } of all) if (typeof target === "function") debug(target, tripped);
  // A media element need not be in the document, and its data need not come by a request.
  debug(Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "src")?.set, tripped);
  // Most applications scroll to their top, which takes no time unless it is smooth.
  const scrolls = ["scroll", "scrollBy", "scrollTo"];
  const ifSmooth = `[arguments[0]?.behavior, getComputedStyle(document.documentElement).scrollBehavior].includes("smooth") &&
    window[Symbol.for("timers")]("lose track")`;
  for (const name of scrolls)
    if (typeof member(window, name) === "function") debug(member(window, name), ifSmooth);
  debug(CSS.escape, laid);
  CSS.escape("");
  undebug(CSS.escape);
  return [...all.map(({ name }) => name), "audio", "video"];
}
