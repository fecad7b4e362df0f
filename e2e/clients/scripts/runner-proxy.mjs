// Launches the program in its first argument as Chrome, with proxies on this machine that answer for every site.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { endpoint as executablePath } from "./support.mjs";

async function listen(server, host) {
  await once(server.listen(0, host).unref(), "listening");
  return server.address().port;
}

const tunnels = new Set();
function startProxy(name, { host = "127.0.0.1", login } = {}) {
  const refuses = (request) => login && request.headers["proxy-authorization"] !== `Basic ${btoa(login)}`;
  const server = createServer((request, response) => {
    if (refuses(request)) response.writeHead(407, { "Proxy-Authenticate": "Basic" }).end();
    else response.writeHead(200, { "Content-Type": "text/html" }).end(`<title>${name}</title>`);
  });
  server.on("connect", (request, socket) => {
    if (refuses(request)) return socket.end("HTTP/1.1 407 Log in\r\nProxy-Authenticate: Basic\r\n\r\n");
    if (request.url === "secure.test:443") tunnels.add(name);
    socket.end("HTTP/1.1 403 No\r\n\r\n");
  });
  return listen(server, host);
}

const socks = createSocketServer(async (socket) => {
  const page = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<title>socks</title>";
  const answers = [Buffer.of(5, 0), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)];
  socket
    .on("error", () => {})
    .on("data", () => (answers.length ? socket.write(answers.shift()) : socket.end(page)));
});

async function visit(page) {
  await page.goto("http://site.test/");
  const title = await page.title();
  tunnels.clear();
  await page.goto("https://secure.test/").catch(() => {});
  return [title, ...tunnels].join(" ");
}

const [one, two] = [await startProxy("one"), await startProxy("two", { host: "::1" })];
const list = await puppeteer.launch({
  executablePath,
  args: [`--proxy-server=http=localhost:${one};https=[::1]:${two}`],
});
console.log("a list:", await visit(await list.newPage()));
const proxyServer = `socks5://127.0.0.1:${await listen(socks, "127.0.0.1")}`;
console.log(
  "a context beside it:",
  await visit(await (await list.createBrowserContext({ proxyServer })).newPage()),
);
await list.close();

const browser = await chromium.launch({ executablePath });
const server = `http://127.0.0.1:${await startProxy("locked", { login: "ada:pass" })}`;
console.log(
  "a context's login:",
  await visit(await browser.newPage({ proxy: { server, username: "ada", password: "pass" } })),
);
await browser
  .newPage({ proxy: { server, bypass: "site.test" } })
  .catch((error) => console.log(error.message.split("\n")[0].split("; ")[1]));
await browser.close();
