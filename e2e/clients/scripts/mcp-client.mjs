// The TypeScript SDK's client, for e2e/internal/mcpclient: node mcp-client.mjs SERVER
// Each line of input is a call, or "cancel". Each line of output is an event.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const server = JSON.parse(process.argv[2]);
const print = (event) => console.log(JSON.stringify(event));
const client = new Client({ name: "test", version: "1" });
client.onerror = (error) => console.error(`stray: ${error.message}`);
await client.connect(
  server.url
    ? new StreamableHTTPClientTransport(new URL(server.url))
    : new StdioClientTransport({ ...server, env: { ...process.env, ...server.env } }),
);
print({ done: true });

let latest;
for await (const line of createInterface({ input: process.stdin })) {
  if (line === "cancel") {
    latest.abort("told to");
    continue;
  }
  const { tool, input, progress, timeout } = JSON.parse(line);
  latest = new AbortController();
  client
    .callTool({ name: tool, arguments: input }, undefined, {
      signal: latest.signal,
      timeout,
      resetTimeoutOnProgress: progress,
      onprogress: progress ? print : undefined,
    })
    .then(
      ({ content, isError }) => print({ done: true, isError, texts: content.map((part) => part.text ?? "") }),
      (error) => print({ done: true, isError: true, texts: [error.message] }),
    );
}
await client.close();
