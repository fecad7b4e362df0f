// Numbers as people read them.

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  return `${Math.floor(whole / 86400)} d ${Math.floor(whole / 3600) % 24} h`;
}

/**
 * The whole seconds between two of the server's times. The viewer's own clock may be wrong.
 * @param {string} from
 * @param {string} to
 */
export function between(from, to) {
  return duration(Math.round((Date.parse(to) - Date.parse(from)) / 1000));
}

/**
 * How long before or after the server's now a time is, in its largest unit.
 * @param {string | undefined} time
 * @param {string} now
 */
export function relative(time, now) {
  if (!time) return "–";
  const seconds = Math.round((Date.parse(time) - Date.parse(now)) / 1000);
  const span = duration(Math.abs(seconds)).split(" ", 2).join(" ");
  if (Math.abs(seconds) < 3) return "now";
  return seconds > 0 ? `in ${span}` : `${span} ago`;
}

/**
 * A time by the viewer's own calendar and clock.
 * @param {string} time
 */
export function moment(time) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
}

/** @param {number} count */
export function bytes(count) {
  if (count === 0) return "–";
  if (count < 2 ** 20) return `${Math.ceil(count / 2 ** 10)} KiB`;
  return count < 2 ** 30 ? `${Math.round(count / 2 ** 20)} MiB` : `${(count / 2 ** 30).toFixed(1)} GiB`;
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en", { maximumFractionDigits: 1 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Turns one of the server's phrases into a sentence.
 * @param {string} text
 */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

/**
 * A page's own text, on one line, cut short, and with no character that would move the text around it.
 * @param {string} [text]
 */
export function plain(text = "") {
  const characters = [...plainLines(text.replace(/\s+/g, " ").trim())];
  return characters.length > 200 ? `${characters.slice(0, 199).join("")}…` : characters.join("");
}

/**
 * Like `plain`, for text that is shown whole, with its lines.
 * @param {string} text
 */
export function plainLines(text) {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
}

/** @param {number} seconds */
export function cpuTime(seconds) {
  return seconds < 60 ? `${seconds.toFixed(1)} s` : duration(seconds);
}
