// Calls the server. The access token is kept for this tab alone, and travels only in headers.

const storageKey = "browserpool.token";

// The dashboard may be behind a prefix.
const root = new URL("../../", import.meta.url);

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} [code]
   * @param {{field?: string, headers?: Headers}} [details] the field of the body that is at fault, and the answer's headers
   */
  constructor(status, message, code, { field, headers } = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.field = field;
    this.headers = headers;
  }
}

export function token() {
  return sessionStorage.getItem(storageKey) ?? "";
}

/** @param {string} value */
export function setToken(value) {
  if (value) sessionStorage.setItem(storageKey, value);
  else sessionStorage.removeItem(storageKey);
}

/**
 * A template tag that percent-encodes its values.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/**
 * @param {string} method
 * @param {string} route with no leading slash
 * @param {{json?: object, seconds?: number, headers?: Record<string, string>, signal?: AbortSignal}} [options]
 *   a body, the time allowed, and a signal that ends the call sooner
 */
export async function call(method, route, options = {}) {
  const { json, seconds = method === "GET" ? 10 : 60, headers, signal } = options;
  const response = await fetch(new URL(route, root), {
    method,
    headers: { ...headers, ...(token() && { Authorization: `Bearer ${token()}` }) },
    body: JSON.stringify(json),
    signal: AbortSignal.any([AbortSignal.timeout(seconds * 1000), ...(signal ? [signal] : [])]),
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined); // a proxy in front may answer in HTML
  const { message = `the server answered ${response.status}`, code, field } = body?.error ?? {};
  throw new Refusal(response.status, message, code, { field, headers: response.headers });
}

/** @param {string} route */
export async function getJSON(route) {
  return (await call("GET", route)).json();
}

/**
 * Says why a call failed.
 * @param {unknown} error
 */
export function reason(error) {
  return error instanceof Refusal ? error.message : "the server did not answer";
}

/** @param {import("./types.mjs").SessionKey} session */
export function openLiveSocket({ name, tenant }) {
  const address = new URL(path`dashboard/sessions/${name}/live?tenant=${tenant}`, root);
  address.protocol = address.protocol.replace("http", "ws");
  const encoded = btoa(token()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(address, ["browserpool.live", ...(encoded ? [`browserpool.token.${encoded}`] : [])]);
}
