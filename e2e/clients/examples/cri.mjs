// Prints a page's title: node cri.mjs [ENDPOINT] [URL]
// @ts-expect-error The package has no types.
import CDP from "chrome-remote-interface";

/** @type {string[]} */
const [endpoint = "ws://127.0.0.1:9222/", url = "https://example.com/"] = process.argv.slice(2);

const { hostname: host, port } = new URL(endpoint);
const client = await CDP({ host, port });
await client.Page.enable();
await Promise.all([client.Page.loadEventFired(), client.Page.navigate({ url })]);
const { result } = await client.Runtime.evaluate({ expression: "document.title" });
console.log(result.value);
await client.close();
