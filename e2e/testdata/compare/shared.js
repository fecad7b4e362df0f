// Tells each page how many have connected, which shows who shares the worker.
let connections = 0;
self.onconnect = (event) => event.ports[0].postMessage(++connections);
