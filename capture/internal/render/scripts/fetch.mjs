/**
 * Loads a file, and returns it in base64.
 * @param {string} url
 * @param {string} mark the name of a header to send
 * @param {string} group
 * @param {number} most bytes to read of all the files of the group
 * @param {number} patience in milliseconds
 */
export default async function (url, mark, group, most, patience) {
  const world = /** @type {{spent?: Record<string, number>}} */ (globalThis);
  world.spent ??= {};
  try {
    const response = await fetch(url, {
      headers: { [mark]: "1" },
      credentials: "include",
      cache: "no-store",
      signal: AbortSignal.timeout(patience),
    });
    const type = response.headers.get("content-type")?.split(";")[0] ?? "";
    if (!response.ok) return { failure: `status ${response.status}` };
    let bytes = "";
    const reader = response.body?.getReader();
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
      world.spent[group] = (world.spent[group] ?? 0) + read.value.length;
      if (world.spent[group] > most) return { tooLarge: true };
      for (const byte of read.value) bytes += String.fromCharCode(byte);
    }
    return { url: response.url, type, data: btoa(bytes) };
  } catch (error) {
    return { failure: error instanceof DOMException ? "still loading" : "it could not be loaded" };
  }
}
