/**
 * Adds a script or a style to the page.
 * @param {"script" | "style"} kind
 * @param {{url?: string, content?: string, type?: string, id?: string}} tag
 * @param {boolean} wait for its URL to load
 */
export default function (kind, { url, content, ...attributes }, wait) {
  const element = document.createElement(kind === "style" && url ? "link" : kind);
  Object.assign(element, attributes);
  if (url) Object.assign(element, kind === "style" ? { rel: "stylesheet", href: url } : { src: url });
  else element.textContent = content ?? "";
  (document.head ?? document.documentElement).append(element);
  if (!url || !wait) return undefined;
  return new Promise((resolve, reject) => {
    element.addEventListener("load", () => resolve(undefined));
    element.addEventListener("error", () =>
      reject(new Error(`an added ${kind} did not load; check its url`)),
    );
  });
}
