// Serves as a dedicated worker, which echoes messages, and as a service worker.
self.onmessage = (event) => self.postMessage(event.data);
