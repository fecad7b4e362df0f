// The tests call these, as Stagehand's client calls its worker.
let socket;
let lastId = 0;

globalThis.dial = (url) =>
  new Promise((resolve) => {
    socket = new WebSocket(url);
    socket.onopen = () => resolve("open");
    socket.onerror = () => resolve("failed");
  });

globalThis.send = (method, params) =>
  new Promise((resolve) => {
    const id = ++lastId;
    socket.addEventListener("message", ({ data }) => JSON.parse(data).id === id && resolve(data));
    socket.send(JSON.stringify({ id, method, params }));
  });

globalThis.get = (url) =>
  fetch(url).then(
    (response) => response.status,
    () => "failed",
  );
