importScripts("talk.js");
const done = talk(self.name || "service worker");
if (self.name === "worker") done.then(() => postMessage("done"));
self.onconnect = ({ ports }) => done.then(() => ports[0].postMessage("done"));
self.oninstall = (event) =>
  event.waitUntil(
    done.then(async () => (await clients.matchAll({ includeUncontrolled: true })).forEach((client) => client.postMessage("done"))),
  );
