// The dev server of the suites beside it. Run as a program, it listens on the port in its first argument.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The bytes of /download for a seed: every value, in an order that no two seeds share. */
export const content = (seed, size) =>
  Buffer.alloc(size, createHash("shake256", { outputLength: 65537 }).update(seed).digest());

const page = readFileSync(new URL("index.html", import.meta.url));

export function serve(port, owner) {
  const server = createServer(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, "http://localhost");
    const json = (value) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));
    switch (pathname) {
      case "/owner":
        return json(owner);
      case "/echo":
        return json({ method: request.method, headers: request.headers, body: await text(request) });
      case "/redirect":
        return response.writeHead(302, { Location: "/?redirected" }).end();
      case "/events":
        return response.setHeader("Content-Type", "text/event-stream").write("data: first\n\n");
      case "/upload": {
        const form = await new Response(request, { headers: request.headers }).formData();
        const describe = async (file) => `${file.name} ${digest(Buffer.from(await file.arrayBuffer()))}`;
        return json(await Promise.all(form.getAll("file").map(describe)));
      }
      case "/download":
        return response
          .setHeader("Content-Type", "application/octet-stream")
          .setHeader(
            "Content-Disposition",
            `attachment; filename*=UTF-8''${encodeURIComponent(query.get("name"))}`,
          )
          .end(content(query.get("seed") ?? query.get("name"), Number(query.get("size"))));
      case "/":
        return response.setHeader("Content-Type", "text/html; charset=utf-8").end(page);
      default:
        return response.writeHead(404).end("not found");
    }
  });
  // Greets a websocket with one text frame, as a dev server's reload channel does.
  server.on("upgrade", (request, socket) => {
    const key = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    socket.on("error", () => {});
    socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
    socket.write(`Sec-WebSocket-Accept: ${createHash("sha1").update(key).digest("base64")}\r\n\r\n`);
    socket.write(Buffer.concat([Buffer.from([0x81, 6]), Buffer.from("reload")]));
  });
  return new Promise((resolve) => server.listen(port, "localhost", () => resolve(server)));
}

if (process.argv[1] === import.meta.filename) await serve(Number(process.argv[2]), "playwright");
