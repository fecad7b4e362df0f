/**
 * Loads a file, and returns it in base64. Of one that is too large it returns only a size.
 * @param {string} url
 * @param {string} mark the name of a header to send
 * @param {number} most bytes to read
 * @param {number} patience in milliseconds
 */
export default async function (url, mark, most, patience) {
  try {
    const response = await fetch(url, {
      headers: { [mark]: "1" },
      credentials: "include",
      cache: "no-store",
      signal: AbortSignal.timeout(patience),
    });
    const type = response.headers.get("content-type")?.split(";")[0] ?? "";
    if (!response.ok) return { failure: `status ${response.status}` };
    if (type === "text/html") return { failure: "the answer is a web page" };
    let bytes = "";
    const reader = response.body?.getReader();
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
      for (const byte of read.value) bytes += String.fromCharCode(byte);
      if (bytes.length > most) return { size: bytes.length };
    }
    return { url: response.url, type, data: btoa(bytes), size: bytes.length };
  } catch (error) {
    return { failure: error instanceof DOMException ? "still loading" : "it could not be loaded" };
  }
}
